#include <algorithm>
#include <numeric>
#include <optional>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/resample/polyphase.h"

namespace gpulane {
namespace {

// With more channels than this, neighbouring threads read neighbouring samples without a tile.
constexpr int64_t kMaxTiledChannels = 8;

// Fewer outputs than this take as long as so many.
constexpr int64_t kBusyThreads = 1 << 17;

// A thread's outputs are whole cycles of the phases apart, so each tap that it loads serves all.
constexpr int kOwnOutputs = 8;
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

// One thread an output, straight from global memory.
template <typename T>
struct ResampleOne {
  __device__ void operator()(int64_t index) const {
    int64_t group = first + index;
    const int64_t channel = channels.Split(group);
    const auto [newest, phase, taps] = p.OutputAt(outputs.Split(group));
    const T* const line = arrays.input + group * p.length * p.channels + channel;
    const bool inside = newest < p.length && newest - taps >= -1;
    double total = 0;
    for (int done = 0; done < taps; done += Polyphase::kChainLength) {
      T sum = 0;
      for (int t = done; t < min(done + Polyphase::kChainLength, taps); ++t) {
        const T sample =
            inside ? line[(newest - t) * p.channels] : p.Sample(line, channel, newest - t);
        sum = fma(arrays.taps[phase + t * p.up.value()], sample, sum);
      }
      total += sum;
    }
    arrays.output[first + index] = static_cast<T>(total);
  }

  Polyphase p;
  Divisor channels;
  Divisor outputs;
  int64_t first;
  ResampledArrays<T> arrays;
};

// A tile has kOwnOutputs periods of outputs.
struct PeriodicTiles {
  // Nothing if no tile fits shared memory, or if most of one would be empty.
  static std::optional<PeriodicTiles> For(const CudaContext& cuda, const Polyphase& p, int64_t taps,
                                          int size) {
    if (p.channels > kMaxTiledChannels || p.channels == 0) return std::nullopt;
    const int64_t common = std::gcd(p.up.value(), p.down);
    const int64_t cycle = p.up.value() / common;
    for (int64_t cycles = std::max<int64_t>(kTileThreads / (cycle * p.channels), 1);; cycles /= 2) {
      const int64_t advance = cycles * (p.down / common);
      const int64_t samples = (kOwnOutputs * advance + p.depth) * p.channels;
      const int64_t bytes = (taps + samples) * size;
      const bool fewest = cycles == 1 || cycles * cycle * p.channels <= 64;
      const bool filled = cycles * cycle * kOwnOutputs <= 2 * p.outputs;
      if (filled && bytes <= (fewest ? cuda.max_shared_bytes : kDefaultSharedBytes)) {
        return PeriodicTiles{
            static_cast<int>(cycles * cycle),
            static_cast<int>(advance),
            static_cast<int>(samples),
            static_cast<int>(taps),
            static_cast<int>(bytes),
            p.up.value() == 1 ? static_cast<int>(std::gcd(p.down, int64_t{32})) : 1};
      }
      if (fewest) return std::nullopt;
    }
  }

  int64_t outputs() const { return int64_t{kOwnOutputs} * period; }

  // A period's outputs, and the samples by which it advances.
  int period;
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
  const bool inside = first >= 0 && first * channels + count <= p.length * channels;
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    if (inside) {
      Fetch(samples + i, group + first * channels + i);
    } else {
      samples[i] = p.Sample(group + i % channels, i % channels, first + i / channels);
    }
  }
  AwaitTile();
}

template <typename T>
__global__ void __launch_bounds__(kTileThreads)
    TiledResampleKernel(const __grid_constant__ Polyphase p, PeriodicTiles tiles, Part part,
                        Divisor in_group, ResampledArrays<T> arrays) {
  T* const taps = SharedMemory<T>();
  T* const samples = taps + tiles.taps;
  for (int i = threadIdx.x; i < tiles.taps; i += blockDim.x) Fetch(taps + i, arrays.taps + i);
  const auto channels = static_cast<int>(p.channels);
  const auto up = static_cast<int>(p.up.value());

  for (int64_t tile = blockIdx.x; tile < part.groups.size() * in_group.value(); tile += gridDim.x) {
    int64_t group = tile;
    const int64_t begin = part.rows.begin + in_group.Split(group) * kOwnOutputs * tiles.period;
    group += part.groups.begin;
    const int64_t oldest = p.OutputAt(begin).newest - p.depth + 1;
    LoadSamples(p, arrays.input + group * p.length * channels, oldest, tiles.samples, samples);

    for (int own = threadIdx.x; own < tiles.period * channels; own += blockDim.x) {
      const int64_t output = begin + own / channels;
      const auto [newest, phase, count] = p.OutputAt(output);
      const T* const newest_sample = samples + (newest - oldest) * channels + own % channels;
      // Outputs that would meet in a bank begin with different taps.
      int t = own * tiles.sharing / 32 % tiles.sharing;
      if (t >= count) t = 0;
      T totals[kOwnOutputs] = {};
      for (int done = 0; done < count; done += Polyphase::kChainLength) {
        T sums[kOwnOutputs] = {};
#pragma unroll 4
        for (int left = min(count - done, Polyphase::kChainLength); left > 0;
             --left, t = t + 1 < count ? t + 1 : 0) {
          const T tap = taps[phase + t * up];
#pragma unroll
          for (int k = 0; k < kOwnOutputs; ++k)
            sums[k] = fma(tap, newest_sample[(k * tiles.advance - t) * channels], sums[k]);
        }
#pragma unroll
        for (int k = 0; k < kOwnOutputs; ++k) totals[k] += sums[k];
      }
      T* const results = arrays.output + (group * p.outputs + begin) * channels + own;
#pragma unroll
      for (int k = 0; k < kOwnOutputs; ++k) {
        if (output + k * tiles.period < part.rows.end)
          results[k * tiles.period * channels] = totals[k];
      }
    }
    __syncthreads();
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
    const Divisor in_group(CeilDiv(part.rows.size(), tiles->outputs()));
    const int64_t count = part.groups.size() * in_group.value();
    const auto threads = static_cast<unsigned>(
        std::min<int64_t>(RoundUp(tiles->period * p.channels, 32), kTileThreads));
    const Grid grid{std::clamp(count / kTilesOfBlock, std::min(count, kEnoughBlocks), kMaxBlocks),
                    threads, tiles->shared_bytes};
    return Launch(cuda, grid, TiledResampleKernel<T>, p, *tiles, part, in_group, arrays);
  }
  // A launch has either one group or all rows, so its outputs are neighbours.
  const int64_t first = (part.groups.begin * p.outputs + part.rows.begin) * p.channels;
  return ForEachIndex(cuda, part.groups.size() * part.rows.size() * p.channels,
                      ResampleOne<T>{p, Divisor(p.channels), Divisor(p.outputs), first, arrays});
}

}  // namespace

absl::StatusOr<Method> Resample::Choose(const CudaContext& cuda, Operands operands) const {
  const Polyphase p = Polyphase::Of(*this, operands);
  const std::optional<PeriodicTiles> tiles = TilesFor(cuda, p, operands[1]);
  if (!tiles) return Method{"basic", p.cost(kBusyThreads)};
  // The order of an output's sum depends on its place in its tile.
  return Method{.algorithm = "tiled", .cost = p.cost(), .granule = tiles->outputs()};
}

absl::Status Resample::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const Operand operands[] = {args.operands[0], args.operands[1]};
  const bool single = operands[1].spec.dtype == DType::kFloat32;
  return (single ? RunResample<float> : RunResample<double>)(cuda, Polyphase::Of(*this, operands),
                                                             args);
}

}  // namespace gpulane
