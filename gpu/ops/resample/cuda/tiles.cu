// A block resamples one tile after another, with the samples and the taps in shared memory.
#include <algorithm>

#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/resample/cuda/kernels.cuh"
#include "gpu/ops/resample/cuda/products.cuh"

namespace gpulane {
namespace {

constexpr int kTileThreads = 256;
// A tile of few runs would leave a multiprocessor too few warps, so up to so many threads share
// one.
constexpr int64_t kMaxShares = 3;

// A block keeps its copy of the taps for up to so many tiles.
constexpr int64_t kTilesOfBlock = 8;
constexpr int64_t kEnoughBlocks = 2048;

// A tile has `period` outputs for each that a thread has. It counts in values: numbers, or pairs of
// float32 channels, which share the work of finding their taps and samples.
struct PeriodicTiles {
  static std::optional<PeriodicTiles> For(const CudaContext& cuda, const Polyphase& p,
                                          const ArraySpec& taps) {
    if (p.channels > kMaxTiledChannels || p.channels == 0) return std::nullopt;
    // Most of a tile would be the boundary's zeros, which the other kernels skip.
    if (p.HasZerosOutside() && 5 * p.length < 3 * int64_t{p.depth}) return std::nullopt;
    const int width = taps.dtype == DType::kFloat32 && p.channels % 2 == 0 ? 2 : 1;
    const int size = width * SizeOf(taps.dtype);
    const int64_t channels = p.channels / width;
    const Cycle cycle(p);
    const bool in_runs = cycle.suits_runs;
    const int own = in_runs ? kRunOutputs : kSpreadOutputs;
    for (int64_t cycles = std::max<int64_t>(kTileThreads / (cycle.outputs * channels), 1);;
         cycles /= 2) {
      const int64_t samples = (own * cycles * cycle.samples + p.depth) * channels;
      const int64_t outputs = own * cycles * cycle.outputs;
      const int64_t runs = cycles * cycle.outputs * channels;
      const int64_t shares =
          in_runs ? std::clamp(kTileThreads / runs, int64_t{1}, std::min(cycle.samples, kMaxShares))
                  : 1;
      const int64_t bytes =
          taps.bytes() + (samples + (in_runs ? shares * outputs * channels : 0)) * size;
      const bool fewest = cycles == 1 || runs <= 64;
      if (outputs <= 2 * p.outputs &&
          bytes <= (fewest ? cuda.max_shared_bytes : kDefaultSharedBytes)) {
        return PeriodicTiles{
            .in_runs = in_runs,
            .paired = width == 2,
            .shares = static_cast<int>(shares),
            .channels = static_cast<int>(channels),
            .outputs = static_cast<int>(outputs),
            .period = static_cast<int>(cycles * cycle.outputs),
            .cycle = static_cast<int>(cycle.outputs),
            .advance = static_cast<int>(in_runs ? cycle.samples : cycles * cycle.samples),
            .samples = static_cast<int>(samples),
            .taps = static_cast<int>(taps.count()),
            .shared_bytes = static_cast<int>(bytes),
            .sharing = p.up.value() == 1 ? static_cast<int>(std::gcd(p.down, Banks(size))) : 1};
      }
      // A short signal is worth a tile that leaves most of a warp idle.
      if (cycles == 1 || runs <= (outputs > 2 * p.outputs ? 8 : 64)) return std::nullopt;
    }
  }

  // So many values of this size are read from shared memory at once.
  __host__ __device__ static constexpr int Banks(int size) { return 128 / size; }

  bool in_runs;
  bool paired;
  // The threads of one run.
  int shares;
  int channels;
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
  // In a decimation, so many of the outputs that read at once begin in the same bank.
  int sharing;
};

template <typename Value>
__device__ __forceinline__ void LoadSamples(const Polyphase& p, const PeriodicTiles& tiles,
                                            const RealOf<Value>* group, int64_t first,
                                            Value* samples) {
  const int threads = blockDim.x;
  // The values from `begin` to `end` need no boundary.
  const auto place_of = [&](int64_t position) {
    return static_cast<int>(
        std::clamp<int64_t>((position - first) * tiles.channels, 0, tiles.samples));
  };
  const int begin = place_of(0);
  const int end = place_of(p.length);
  const auto* const from = reinterpret_cast<const Value*>(group + first * p.channels);
  // A warp copies a whole stretch from one address, or finding those would take most of its time.
  constexpr int kStretch = 8 * kWarp;
  const int whole = end - (end - begin) % kStretch;
#pragma unroll 1
  for (int i = begin + threadIdx.x / kWarp * kStretch + threadIdx.x % kWarp; i < whole;
       i += threads / kWarp * kStretch) {
#pragma unroll
    for (int k = 0; k < kStretch; k += kWarp) Fetch(samples + i + k, from + i + k);
  }
  for (int i = whole + threadIdx.x; i < end; i += threads) Fetch(samples + i, from + i);

  const int outside = tiles.samples - (end - begin);
  if (p.HasZerosOutside()) {
    for (int i = threadIdx.x; i < outside; i += threads)
      samples[i < begin ? i : i + end - begin] = {};
  } else {
    constexpr int kWidth = kIsComplex<Value> ? 2 : 1;
    const auto channels = static_cast<int>(p.channels);
    auto* const numbers = reinterpret_cast<RealOf<Value>*>(samples);
#pragma unroll 1
    for (int i = threadIdx.x; i < outside * kWidth; i += threads) {
      const int at = i < begin * kWidth ? i : i + (end - begin) * kWidth;
      numbers[at] = p.Sample(group + at % channels, at % channels, first + at / channels);
    }
  }
  AwaitTile();
}

template <typename Value, bool kInRuns>
__global__ void __launch_bounds__(kTileThreads)
    TiledResampleKernel(const __grid_constant__ Polyphase p, PeriodicTiles tiles, Part part,
                        Divisor in_group, ResampledArrays<RealOf<Value>> arrays) {
  constexpr int kOwn = kInRuns ? kRunOutputs : kSpreadOutputs;
  const int channels = tiles.channels;
  Value* const samples = SharedMemory<Value>();
  // Runs pass through here, so that neighbouring threads write to neighbouring addresses.
  Value* const staged = samples + tiles.samples;
  auto* const taps = reinterpret_cast<RealOf<Value>*>(
      staged + (kInRuns ? tiles.shares * tiles.outputs * channels : 0));
  for (int i = threadIdx.x; i < tiles.taps; i += blockDim.x) Fetch(taps + i, arrays.taps + i);
  // The values of the result from one of a thread's outputs to the next.
  const int pitch = (kInRuns ? tiles.cycle : tiles.period) * channels;

  for (int64_t tile = blockIdx.x; tile < part.groups.size() * in_group.value(); tile += gridDim.x) {
    int64_t group = tile;
    const int64_t begin = part.rows.begin + in_group.Split(group) * tiles.outputs;
    group += part.groups.begin;
    const int64_t oldest = p.OutputAt(begin).newest - p.depth + 1;
    LoadSamples(p, tiles, arrays.input + group * p.length * p.channels, oldest, samples);

    auto* const results =
        reinterpret_cast<Value*>(arrays.output + (group * p.outputs + begin) * p.channels);
    const int wanted =
        static_cast<int>(min(part.rows.end - begin, int64_t{tiles.outputs})) * channels;
    const int runs = tiles.period * channels;
    for (int i = threadIdx.x; i < tiles.shares * runs; i += blockDim.x) {
      const int share = kInRuns ? i / runs : 0;
      const int own = i - share * runs;
      const int place = kInRuns ? own + own / pitch * (kOwn - 1) * pitch : own;
      const auto [newest, phase, count] = p.OutputAt(begin + place / channels);
      const auto sample = [=, at = samples + (newest - oldest) * channels + place % channels](
                              int position) { return at[position * channels]; };
      const int first = own * tiles.sharing / tiles.Banks(sizeof(Value)) % tiles.sharing;
      Value totals[kOwn] = {};
      Products<Value, decltype(sample)>{
          taps + phase, static_cast<int>(p.up.value()), count, sample, tiles.advance, first, share,
          tiles.shares}
          .Add(totals);
      Value* const to = kInRuns ? staged + share * runs * kOwn : results;
#pragma unroll
      for (int k = 0; k < kOwn; ++k) {
        if (place + k * pitch < wanted) to[place + k * pitch] = totals[k];
      }
    }
    __syncthreads();
    for (int i = threadIdx.x; kInRuns && i < wanted; i += blockDim.x) {
      Value total = staged[i];
#pragma unroll 1
      for (int share = 1; share < tiles.shares; ++share)
        total = total + staged[share * runs * kOwn + i];
      results[i] = total;
    }
  }
}

template <typename Value>
absl::Status RunTiles(const CudaContext& cuda, const Polyphase& p, const PeriodicTiles& tiles,
                      const KernelArgs& args) {
  const Divisor in_group(CeilDiv(args.part.rows.size(), tiles.outputs));
  const int64_t count = args.part.groups.size() * in_group.value();
  const auto threads = static_cast<unsigned>(std::min<int64_t>(
      RoundUp(int64_t{tiles.shares} * tiles.period * tiles.channels, kWarp), kTileThreads));
  const Grid grid{std::clamp(count / kTilesOfBlock, std::min(count, kEnoughBlocks), kMaxBlocks),
                  threads, tiles.shared_bytes};
  return Launch(
      cuda, grid,
      tiles.in_runs ? TiledResampleKernel<Value, true> : TiledResampleKernel<Value, false>, p,
      tiles, args.part, in_group, ResampledArrays<RealOf<Value>>(args));
}

}  // namespace

std::optional<Method> OfferResampleTiles(const CudaContext& cuda, const Polyphase& p,
                                         const ArraySpec& taps) {
  const std::optional<PeriodicTiles> tiles = PeriodicTiles::For(cuda, p, taps);
  if (!tiles) return std::nullopt;
  // The order of an output's sum depends on its place in its tile.
  return Method{.algorithm = "tiled", .cost = p.cost(), .granule = tiles->outputs};
}

absl::Status RunResampleTiles(const CudaContext& cuda, const Polyphase& p, const KernelArgs& args) {
  const ArraySpec& taps = args.operands[1].spec;
  const std::optional<PeriodicTiles> tiles = PeriodicTiles::For(cuda, p, taps);
  if (!tiles) return absl::InternalError("no tile fits a tiled resampling");
  if (tiles->paired) return RunTiles<Complex<float>>(cuda, p, *tiles, args);
  return (taps.dtype == DType::kFloat32 ? RunTiles<float> : RunTiles<double>)(cuda, p, *tiles,
                                                                              args);
}

}  // namespace gpulane
