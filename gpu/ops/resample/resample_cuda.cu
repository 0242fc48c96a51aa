#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <numeric>
#include <optional>
#include <utility>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/resample/polyphase.h"

namespace gpulane {
namespace {

// With more channels than this, neighbouring threads read neighbouring samples without a tile.
constexpr int64_t kMaxTiledChannels = 8;
constexpr int kChannelsOfThread = 4;

// Fewer outputs than this take as long as so many.
constexpr int64_t kBusyThreads = 1 << 17;
// If they have at least so many taps, each of those few gets a block.
constexpr int kLeastSharedTaps = 1024;
constexpr int kSharingThreads = 256;

// A thread's outputs are whole cycles of the phases apart, so each tap that it loads serves all.
// If they are a run of cycles that follow one another, so does each sample. An odd length keeps the
// runs of a warp in different banks.
constexpr int kSpreadOutputs = 8;
constexpr int kRunOutputs = 7;
constexpr int kTileThreads = 256;

// A block keeps its copy of the taps for up to so many tiles.
constexpr int64_t kTilesOfBlock = 8;
constexpr int64_t kEnoughBlocks = 2048;

template <typename T>
struct ResampledArrays {
  const T* input;
  const T* taps;
  T* output;
};

// Straight from global memory. A thread has one output of kWidth channels, which share each tap.
// They lie so far apart that neighbouring threads have neighbouring channels.
template <typename T, int kWidth>
struct ResampleRow {
  __device__ void operator()(int64_t index) const {
    double totals[kWidth] = {};
    Sum(index, 0, 1, totals);
    Store(index, totals);
  }

  // Over the taps `begin`, `begin` + `step` and so on.
  __device__ __forceinline__ void Sum(int64_t index, int begin, int step,
                                      double (&totals)[kWidth]) const {
    int64_t group = first + index;
    const int64_t slot = slots.Split(group);
    const auto [newest, phase, taps] = p.OutputAt(outputs.Split(group));
    const T* const start = arrays.input + group * p.length * p.channels;
    const auto add = [&, taps = taps, phase = phase](auto sample) {
      const int chain = Polyphase::kChainLength * step;
      for (int done = begin; done < taps; done += chain) {
        T sums[kWidth] = {};
        for (int t = done; t < min(done + chain, taps); t += step) {
          const T tap = arrays.taps[phase + t * p.up.value()];
#pragma unroll
          for (int k = 0; k < kWidth; ++k)
            sums[k] = fma(tap, sample(t, ChannelOf(slot, k)), sums[k]);
        }
#pragma unroll
        for (int k = 0; k < kWidth; ++k) totals[k] += sums[k];
      }
    };
    if (const int64_t last = newest; last < p.length && last - taps >= -1) {
      add([&](int t, int64_t channel) { return start[(last - t) * p.channels + channel]; });
    } else {
      add([&](int t, int64_t channel) { return p.Sample(start + channel, channel, last - t); });
    }
  }

  __device__ void Store(int64_t index, const double (&totals)[kWidth]) const {
    int64_t row = first + index;
    const int64_t slot = slots.Split(row);
#pragma unroll
    for (int k = 0; k < kWidth; ++k) {
      const int64_t channel = slot + k * slots.value();
      if (channel < p.channels)
        arrays.output[row * p.channels + channel] = static_cast<T>(totals[k]);
    }
  }

  // Past the last, it computes that one again.
  __device__ int64_t ChannelOf(int64_t slot, int k) const {
    return min(slot + k * slots.value(), p.channels - 1);
  }

  Polyphase p;
  // The threads of one output.
  Divisor slots;
  Divisor outputs;
  int64_t first;
  ResampledArrays<T> arrays;
};

template <typename T>
__global__ void __launch_bounds__(kSharingThreads)
    SharedSumKernel(const __grid_constant__ ResampleRow<T, 1> row) {
  using BlockReduce = cub::BlockReduce<double, kSharingThreads>;
  __shared__ BlockReduce::TempStorage storage;
  double total[1] = {};
  row.Sum(blockIdx.x, threadIdx.x, kSharingThreads, total);
  total[0] = BlockReduce(storage).Sum(total[0]);
  if (threadIdx.x == 0) row.Store(blockIdx.x, total);
}

bool SharesSums(const Polyphase& p) {
  return p.depth >= kLeastSharedTaps && p.groups * p.outputs * p.channels < kBusyThreads;
}

// A tile has `period` outputs for each that a thread has.
struct PeriodicTiles {
  // Nothing if no tile fits shared memory, or if most of one would be empty.
  static std::optional<PeriodicTiles> For(const CudaContext& cuda, const Polyphase& p, int64_t taps,
                                          int size) {
    if (p.channels > kMaxTiledChannels || p.channels == 0) return std::nullopt;
    const int64_t common = std::gcd(p.up.value(), p.down);
    const int64_t cycle = p.up.value() / common;
    const int64_t stride = p.down / common;
    const bool in_runs = p.depth >= 3 * stride;
    const int own = in_runs ? kRunOutputs : kSpreadOutputs;
    for (int64_t cycles = std::max<int64_t>(kTileThreads / (cycle * p.channels), 1);; cycles /= 2) {
      const int64_t samples = (own * cycles * stride + p.depth) * p.channels;
      const int64_t outputs = own * cycles * cycle;
      const int64_t bytes = (taps + samples + (in_runs ? outputs * p.channels : 0)) * size;
      const bool fewest = cycles == 1 || cycles * cycle * p.channels <= 64;
      if (outputs <= 2 * p.outputs &&
          bytes <= (fewest ? cuda.max_shared_bytes : kDefaultSharedBytes)) {
        return PeriodicTiles{
            .in_runs = in_runs,
            .outputs = static_cast<int>(outputs),
            .period = static_cast<int>(cycles * cycle),
            .cycle = static_cast<int>(cycle),
            .advance = static_cast<int>(in_runs ? stride : cycles * stride),
            .samples = static_cast<int>(samples),
            .taps = static_cast<int>(taps),
            .shared_bytes = static_cast<int>(bytes),
            .sharing = p.up.value() == 1 ? static_cast<int>(std::gcd(p.down, int64_t{32})) : 1};
      }
      if (fewest) return std::nullopt;
    }
  }

  bool in_runs;
  int outputs;
  int period;
  // The outputs after which the phases repeat.
  int cycle;
  // The samples from one of a thread's outputs to the next.
  int advance;
  // In shared memory, of all channels.
  int samples;
  int taps;
  int shared_bytes;
  // In a decimation, so many of a warp's outputs begin in the same bank.
  int sharing;
};

template <typename T>
__device__ __forceinline__ void LoadSamples(const Polyphase& p, const T* group, int64_t first,
                                            int count, T* samples) {
  const auto channels = static_cast<int>(p.channels);
  if (first >= 0 && first * channels + count <= p.length * channels) {
    const T* const from = group + first * channels;
    // A warp copies a whole stretch from one address, or finding those would take most of its time.
    constexpr int kWarp = 32;
    constexpr int kStretch = 8 * kWarp;
    const int whole = count / kStretch * kStretch;
    const int threads = blockDim.x;
#pragma unroll 1
    for (int i = threadIdx.x / kWarp * kStretch + threadIdx.x % kWarp; i < whole;
         i += threads / kWarp * kStretch) {
#pragma unroll
      for (int k = 0; k < kStretch; k += kWarp) Fetch(samples + i + k, from + i + k);
    }
    for (int i = whole + threadIdx.x; i < count; i += threads) Fetch(samples + i, from + i);
  } else {
    for (int i = threadIdx.x; i < count; i += blockDim.x)
      samples[i] = p.Sample(group + i % channels, i % channels, first + i / channels);
  }
  AwaitTile();
}

// What a thread's outputs are made of, in shared memory. Output k is the sum of Tap(t) *
// Sample(k * advance - t) for each t below `count`.
template <typename T>
struct Products {
  __device__ T Tap(int t) const { return taps[t * up]; }
  __device__ T Sample(int position) const { return newest[position * channels]; }

  __device__ __forceinline__ void AddSpread(T (&totals)[kSpreadOutputs]) const {
    int t = first < count ? first : 0;
    for (int done = 0; done < count; done += Polyphase::kChainLength) {
      T sums[kSpreadOutputs] = {};
#pragma unroll 4
      for (int left = min(count - done, Polyphase::kChainLength); left > 0;
           --left, t = t + 1 < count ? t + 1 : 0) {
#pragma unroll
        for (int k = 0; k < kSpreadOutputs; ++k)
          sums[k] = fma(Tap(t), Sample(k * advance - t), sums[k]);
      }
#pragma unroll
      for (int k = 0; k < kSpreadOutputs; ++k) totals[k] += sums[k];
    }
  }

  // Taps that are `advance` apart meet the same samples again, one output later. So a window of
  // those slides through registers, as a ring.
  __device__ __forceinline__ void AddRun(T (&totals)[kRunOutputs]) const {
    constexpr int kRoundsOfChain = Polyphase::kChainLength / kRunOutputs - 1;
    for (int done = 0; done < advance; ++done) {
      int t = first + done < advance ? first + done : first + done - advance;
      T ring[kRunOutputs];
#pragma unroll
      for (int k = 1; k < kRunOutputs; ++k) ring[k] = Sample(k * advance - t);
      T sums[kRunOutputs] = {};
      const auto round = [&](bool whole) {
#pragma unroll
        for (int step = kRunOutputs; step > 0; --step, t += advance) {
          if (!whole && t >= count) break;
          ring[step % kRunOutputs] = Sample(-t);
#pragma unroll
          for (int k = 0; k < kRunOutputs; ++k)
            sums[k] = fma(Tap(t), ring[(k + step) % kRunOutputs], sums[k]);
        }
      };
      const auto end_chain = [&] {
#pragma unroll
        for (int k = 0; k < kRunOutputs; ++k) totals[k] += std::exchange(sums[k], T{});
      };
#pragma unroll 1
      for (int rounds = 0; t + (kRunOutputs - 1) * advance < count;) {
        round(/*whole=*/true);
        if (++rounds < kRoundsOfChain) continue;
        end_chain();
        rounds = 0;
      }
      round(/*whole=*/false);
      end_chain();
    }
  }

  const T* taps;
  int up;
  int count;
  const T* newest;
  int channels;
  int advance;
  // Outputs that would meet in a bank begin with different taps.
  int first;
};

template <typename T, bool kInRuns>
__global__ void __launch_bounds__(kTileThreads)
    TiledResampleKernel(const __grid_constant__ Polyphase p, PeriodicTiles tiles, Part part,
                        Divisor in_group, ResampledArrays<T> arrays) {
  constexpr int kOwn = kInRuns ? kRunOutputs : kSpreadOutputs;
  T* const taps = SharedMemory<T>();
  T* const samples = taps + tiles.taps;
  // Runs pass through here, so that neighbouring threads write to neighbouring addresses.
  T* const staged = samples + tiles.samples;
  for (int i = threadIdx.x; i < tiles.taps; i += blockDim.x) Fetch(taps + i, arrays.taps + i);
  const auto channels = static_cast<int>(p.channels);
  // The elements of the result from one of a thread's outputs to the next.
  const int pitch = (kInRuns ? tiles.cycle : tiles.period) * channels;

  for (int64_t tile = blockIdx.x; tile < part.groups.size() * in_group.value(); tile += gridDim.x) {
    int64_t group = tile;
    const int64_t begin = part.rows.begin + in_group.Split(group) * tiles.outputs;
    group += part.groups.begin;
    const int64_t oldest = p.OutputAt(begin).newest - p.depth + 1;
    LoadSamples(p, arrays.input + group * p.length * channels, oldest, tiles.samples, samples);

    T* const results = arrays.output + (group * p.outputs + begin) * channels;
    const int wanted =
        static_cast<int>(min(part.rows.end - begin, int64_t{tiles.outputs})) * channels;
    for (int own = threadIdx.x; own < tiles.period * channels; own += blockDim.x) {
      const int place = kInRuns ? own + own / pitch * (kOwn - 1) * pitch : own;
      const auto [newest, phase, count] = p.OutputAt(begin + place / channels);
      const Products<T> products{taps + phase,
                                 static_cast<int>(p.up.value()),
                                 count,
                                 samples + (newest - oldest) * channels + place % channels,
                                 channels,
                                 tiles.advance,
                                 own * tiles.sharing / 32 % tiles.sharing};
      T totals[kOwn] = {};
      if constexpr (kInRuns) {
        products.AddRun(totals);
      } else {
        products.AddSpread(totals);
      }
#pragma unroll
      for (int k = 0; k < kOwn; ++k) {
        if (place + k * pitch < wanted) (kInRuns ? staged : results)[place + k * pitch] = totals[k];
      }
    }
    __syncthreads();
    for (int i = threadIdx.x; kInRuns && i < wanted; i += blockDim.x) results[i] = staged[i];
  }
}

std::optional<PeriodicTiles> TilesFor(const CudaContext& cuda, const Polyphase& p,
                                      const Operand& taps) {
  return PeriodicTiles::For(cuda, p, taps.spec.count(), SizeOf(taps.spec.dtype));
}

template <typename T>
absl::Status RunResample(const CudaContext& cuda, const Polyphase& p, const KernelArgs& args) {
  const ResampledArrays<T> arrays{args.operands[0].as<const T>(), args.operands[1].as<const T>(),
                                  args.results[0].as<T>()};
  const Part part = args.part;
  if (const std::optional<PeriodicTiles> tiles = TilesFor(cuda, p, args.operands[1])) {
    const Divisor in_group(CeilDiv(part.rows.size(), tiles->outputs));
    const int64_t count = part.groups.size() * in_group.value();
    const auto threads = static_cast<unsigned>(
        std::min<int64_t>(RoundUp(tiles->period * p.channels, 32), kTileThreads));
    const Grid grid{std::clamp(count / kTilesOfBlock, std::min(count, kEnoughBlocks), kMaxBlocks),
                    threads, tiles->shared_bytes};
    const auto kernel =
        tiles->in_runs ? TiledResampleKernel<T, true> : TiledResampleKernel<T, false>;
    return Launch(cuda, grid, kernel, p, *tiles, part, in_group, arrays);
  }
  const bool wide = p.channels > kMaxTiledChannels && !SharesSums(p);
  const Divisor slots(CeilDiv(p.channels, wide ? kChannelsOfThread : 1));
  const Range threads = part.Flat(p.outputs, slots.value());
  const auto rows = [&](auto width) {
    return ResampleRow<T, width.value>{p, slots, Divisor(p.outputs), threads.begin, arrays};
  };
  if (wide)
    return ForEachIndex(cuda, threads.size(),
                        rows(std::integral_constant<int, kChannelsOfThread>()));
  const auto single = rows(std::integral_constant<int, 1>());
  return SharesSums(p) ? Launch(cuda, {threads.size(), kSharingThreads}, SharedSumKernel<T>, single)
                       : ForEachIndex(cuda, threads.size(), single);
}

}  // namespace

absl::StatusOr<Method> Resample::Choose(const CudaContext& cuda, Operands operands) const {
  const Polyphase p = Polyphase::Of(*this, operands);
  const std::optional<PeriodicTiles> tiles = TilesFor(cuda, p, operands[1]);
  if (!tiles) return Method{"basic", p.cost(kBusyThreads / (SharesSums(p) ? kSharingThreads : 1))};
  // The order of an output's sum depends on its place in its tile.
  return Method{.algorithm = "tiled", .cost = p.cost(), .granule = tiles->outputs};
}

absl::Status Resample::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const Operand operands[] = {args.operands[0], args.operands[1]};
  const bool single = operands[1].spec.dtype == DType::kFloat32;
  return (single ? RunResample<float> : RunResample<double>)(cuda, Polyphase::Of(*this, operands),
                                                             args);
}

}  // namespace gpulane
