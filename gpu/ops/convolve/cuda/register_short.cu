// For signals too short to fill a block, which then computes several of them whole. Each channel of
// each signal is a line of the tile. While data moves, a thread keeps to one position and goes from
// signal to signal, so it applies the boundary only once.
#include <algorithm>

#include "gpu/ops/convolve/cuda/sliding_window.cuh"

namespace gpulane {
namespace register_short {

using sliding::kOutputs;

constexpr int kThreads = 256;
constexpr int kLeastSignals = 4;
// Several blocks have to share a multiprocessor, so that some load while others compute.
constexpr int kMostSharedBytes = 36 << 10;

template <typename T>
struct Parameters {
  Geometry g;
  RegisterArrays<T> arrays;
  // A block is [signals, channels, lanes].
  int signals;
  int lanes;
  int pitch;
  // Whether the signals, and the outputs, are whole aligned packets in both memories.
  bool wide_input;
  bool wide_output;
  sliding::Mask<T> mask;
};

// Calls move(signal, signals a step, steps, position, channel) for this thread's share of the first
// `positions` of each signal.
template <typename Move>
__device__ __forceinline__ void ForOwnPositions(int signals, int positions, unsigned channels,
                                                Move move) {
  const unsigned width = positions * channels;
  if (width == 0) return;
  const unsigned step = max(1U, kThreads / width);
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < step * width; i += kThreads) {
    const unsigned signal = i / width;
    const unsigned element = i - signal * width;
    const unsigned position = channels == 1 ? element : element / channels;
    move(signal, step, step == 1 ? signals : (signals - signal + step - 1) / step, position,
         element - position * channels);
  }
}

template <typename T, bool kTwoChains>
__global__ void __launch_bounds__(kThreads) RegisterShort(const __grid_constant__ Parameters<T> p) {
  T* const tile = SharedMemory<T>();
  const Geometry& g = p.g;
  const int64_t first = g.groups.begin + int64_t{blockIdx.x} * p.signals;
  const int signals = min(int64_t{p.signals}, g.groups.end - first);
  const auto channels = static_cast<int>(p.arrays.channels);
  const auto outputs = static_cast<int>(g.x.window.size());

  // The positions that come in packets.
  const int begin = p.wide_input ? static_cast<int>(-g.x.window.begin - g.x.origin) : 0;
  const int wide = p.wide_input ? static_cast<int>(g.x.length) : 0;
  if (p.wide_input) {
    FetchWide(tile + begin, p.pitch, static_cast<const T*>(p.arrays.input.data) + first * wide,
              wide, signals, wide);
  }
  ForOwnPositions(
      signals, outputs + p.mask.taps - 1 - wide, channels,
      [&](int signal, int step, int count, int position, int channel) {
        if (position >= begin) position += wide;
        T* const to = tile + (signal * channels + channel) * p.pitch + position;
        const int to_step = step * channels * p.pitch;
        const int64_t at = Locate(g.x.window.begin + g.x.origin + position, g.x.length, g.boundary);
        if (at == kOutside) {
          for (int i = 0; i < count; ++i) to[i * to_step] = 0;
          return;
        }
        p.arrays.input.Visit([&](const auto* input) {
          FetchInside(to, to_step, input + ((first + signal) * g.x.length + at) * g.inner + channel,
                      step * g.x.length * g.inner, count);
        });
      });
  AwaitTile();

  const int line = threadIdx.x / p.lanes;
  const bool computes = line < signals * channels;
  T* const own = tile + line * p.pitch + threadIdx.x % p.lanes * kOutputs<T>;
  T sums[kOutputs<T>] = {};
  if (computes) sliding::ApplyMask<1, kTwoChains>(p.mask, own, sums);

  // The sums go out through the tile, so that a warp writes neighbouring addresses.
  __syncthreads();
#pragma unroll
  for (int i = 0; computes && i < kOutputs<T>; i += kWide<T>) StoreWide(own + i, &sums[i]);
  __syncthreads();
  if (p.wide_output) {
    return StoreRectangle(p.arrays.output + first * outputs, outputs, tile, p.pitch, signals,
                          outputs);
  }
  ForOwnPositions(
      signals, outputs, channels, [&](int signal, int step, int count, int position, int channel) {
        const int64_t row = (first + signal) * g.x.outputs + g.x.window.begin + position;
        StoreRun(tile + (signal * channels + channel) * p.pitch + position,
                 step * channels * p.pitch, p.arrays.output + row * g.inner + channel,
                 step * g.x.outputs * g.inner, count);
      });
}

template <typename T>
std::optional<absl::Status> Run(const CudaContext& cuda, const Geometry& g,
                                const RegisterArrays<T>& arrays) {
  const int64_t lanes = CeilDiv(g.x.window.size(), kOutputs<T>);
  if (lanes == 0 || kLeastSignals * arrays.channels * lanes > kThreads) return std::nullopt;
  Parameters<T> p{
      .g = g, .arrays = arrays, .lanes = static_cast<int>(lanes), .mask = {g.x, arrays.mask}};
  // With whole rounds of the banks between two lines, neighbouring threads stay in separate banks.
  p.pitch = p.lanes * kOutputs<T> + RoundUp(p.mask.taps, 8 * kWide<T>);
  const ConvolvedAxis& x = g.x;
  const bool whole = g.inner == 1 && x.window.size() == x.outputs;
  p.wide_output = whole && x.outputs % kWide<T> == 0;
  p.wide_input = whole && !arrays.input.bytes && x.length > 0 &&
                 (x.length | x.origin) % kWide<T> == 0 && x.origin <= 0 &&
                 x.length - x.origin <= x.outputs + x.taps - 1;
  const int64_t bytes_of_signal = arrays.channels * p.pitch * sizeof(T);
  p.signals = std::min(kThreads / (arrays.channels * lanes), kMostSharedBytes / bytes_of_signal);
  if (p.signals < kLeastSignals) return std::nullopt;

  const Grid grid{CeilDiv(g.groups.size(), p.signals), dim3(kThreads),
                  static_cast<int>(p.signals * bytes_of_signal)};
  if constexpr (kMaxChain<T> < kMaxRegisterTaps1d) {
    if (p.mask.NeedsTwoChains()) return Launch(cuda, grid, RegisterShort<T, true>, p);
  }
  return Launch(cuda, grid, RegisterShort<T, false>, p);
}

}  // namespace register_short

template <typename T>
std::optional<absl::Status> ConvolveRegisterShort(const CudaContext& cuda, const Geometry& g,
                                                  const RegisterArrays<T>& arrays) {
  return register_short::Run(cuda, g, arrays);
}

template std::optional<absl::Status> ConvolveRegisterShort(const CudaContext&, const Geometry&,
                                                           const RegisterArrays<float>&);
template std::optional<absl::Status> ConvolveRegisterShort(const CudaContext&, const Geometry&,
                                                           const RegisterArrays<double>&);

}  // namespace gpulane
