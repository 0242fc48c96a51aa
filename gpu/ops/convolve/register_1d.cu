// A block computes one run of outputs of one signal, for up to kMaxPlanes interleaved channels.
// A thread computes kOutputs neighbours from a window of samples that slides through its registers,
// so each sample that it reads from shared memory feeds kOutputs multiply-adds.
#include <algorithm>

#include "gpu/ops/convolve/kernels.cuh"
#include "gpu/ops/convolve/tile.cuh"

namespace gpulane {
namespace {

// An odd number of 16-byte reads, which keeps those of neighbouring threads in separate banks.
template <typename T>
constexpr int kOutputs = 5 * kWide<T>;
template <typename T>
constexpr int kWindow = kOutputs<T> + kWide<T>;
constexpr int kPlanarThreads = 128;
constexpr int kMaxThreads = 256;
template <typename T>
constexpr int kMaxPlanes = 4 * kWide<T>;
template <typename T>
constexpr int kFirstChain = kMaxChain<T> / kWindow<T> * kWindow<T>;

template <typename T>
struct Parameters {
  Geometry g;
  RegisterArrays<T> arrays;
  // The grid is [signals, tiles, plane_groups], and a block is [planes, lanes].
  int tiles;
  int plane_groups;
  int planes;
  int lanes;
  int pitch;
  int taps;
  T weights[kMaxRegisterTaps1d];
};

// Applies taps [first, first + kWindow), after which the window is back in its first position.
// The last round stops at the mask's end: a padding of zeros would spread a NaN.
template <bool kLast, typename T>
__device__ void ApplyRound(const Parameters<T>& p, int first, const T* samples,
                           T (&window)[kWindow<T>], T (&sums)[kOutputs<T>]) {
#pragma unroll
  for (int t = 0; t < kWindow<T>; ++t) {
    if (kLast && first + t >= p.taps) return;
    if (t % kWide<T> == 0)
      LoadWide(&window[(t + kOutputs<T>) % kWindow<T>], samples + first + t + kOutputs<T>);
    const T weight = p.weights[first + t];
#pragma unroll
    for (int i = 0; i < kOutputs<T>; ++i)
      sums[i] = fma(weight, window[(t + i) % kWindow<T>], sums[i]);
  }
}

// With kTwoChains, the first kFirstChain taps are summed apart from the rest.
template <bool kTwoChains, typename T>
__device__ void ApplyMask(const Parameters<T>& p, const T* samples, T (&sums)[kOutputs<T>]) {
  T window[kWindow<T>];
#pragma unroll
  for (int i = 0; i < kOutputs<T>; i += kWide<T>) LoadWide(&window[i], samples + i);
  T early[kOutputs<T>] = {};
  int first = 0;
  if constexpr (kTwoChains) {
#pragma unroll 1
    for (; first < kFirstChain<T>; first += kWindow<T>)
      ApplyRound<false>(p, first, samples, window, early);
  }
#pragma unroll 1
  for (; first + kWindow<T> <= p.taps; first += kWindow<T>) {
    ApplyRound<false>(p, first, samples, window, sums);
  }
  ApplyRound<true>(p, first, samples, window, sums);
  if constexpr (kTwoChains) {
#pragma unroll
    for (int i = 0; i < kOutputs<T>; ++i) sums[i] += early[i];
  }
}

// kPlanar is the case of one channel, where the compiler can fold every stride.
template <typename T, bool kPlanar, bool kTwoChains>
__global__ void __launch_bounds__(kMaxThreads) Register1d(const __grid_constant__ Parameters<T> p) {
  T* tile = SharedMemory<T>();
  const Geometry& g = p.g;
  const int planes = kPlanar ? 1 : p.planes;
  const int lanes = kPlanar ? kPlanarThreads : p.lanes;
  const int64_t stride = kPlanar ? 1 : g.inner;

  const unsigned plane_groups = kPlanar ? 1 : p.plane_groups;
  const unsigned run = blockIdx.x / plane_groups;
  const int64_t signal = g.groups.begin + run / p.tiles;
  const int64_t x = g.x.window.begin + int64_t{run % p.tiles} * lanes * kOutputs<T>;
  const int outputs = min(int64_t{lanes} * kOutputs<T>, g.x.window.end - x);

  // While moving data, neighbouring threads take neighbouring channels, as global memory has them.
  const int lane = threadIdx.x / planes;
  const int64_t channel = int64_t{blockIdx.x % plane_groups} * planes + threadIdx.x % planes;
  const bool moves = kPlanar || channel < p.arrays.channels;
  T* moved = tile + threadIdx.x % planes * p.pitch + lane;
  const auto share_of = [&](int count) { return (count - lane + lanes - 1) / lanes; };

  if (moves) {
    FetchRun(moved, lanes, p.arrays.input + signal * g.x.length * stride + channel, stride,
             g.x.length, g.boundary, x + g.x.origin + lane, lanes, share_of(outputs + p.taps - 1));
  }
  AwaitTile();

  T* own = tile + (kPlanar ? threadIdx.x * kOutputs<T>
                           : threadIdx.x / lanes * p.pitch + threadIdx.x % lanes * kOutputs<T>);
  T sums[kOutputs<T>] = {};
  ApplyMask<kTwoChains>(p, own, sums);

  // The sums go out through the tile, so that a warp writes neighbouring addresses.
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kOutputs<T>; i += kWide<T>) StoreWide(own + i, &sums[i]);
  __syncthreads();

  T* output = p.arrays.output + (signal * g.x.outputs + x) * stride + channel;
  if (kPlanar && outputs == lanes * kOutputs<T> && reinterpret_cast<uintptr_t>(output) % 16 == 0) {
#pragma unroll
    for (int i = 0; i < kOutputs<T> / kWide<T>; ++i) {
      const int at = i * lanes + lane;
      reinterpret_cast<float4*>(output)[at] = reinterpret_cast<const float4*>(tile)[at];
    }
  } else if (moves) {
    StoreRun(moved, lanes, output + lane * stride, lanes * stride, share_of(outputs));
  }
}

}  // namespace

template <typename T>
absl::Status ConvolveRegister1d(const CudaContext& cuda, const Geometry& g,
                                const RegisterArrays<T>& arrays) {
  Parameters<T> p{.g = g, .arrays = arrays, .taps = static_cast<int>(g.x.taps)};
  for (int t = 0; t < p.taps; ++t) p.weights[t] = arrays.mask[t * g.x.mask_stride];

  // Channels and outputs are spread evenly, so that no block is left with a sliver.
  p.plane_groups = CeilDiv(arrays.channels, kMaxPlanes<T>);
  p.planes = CeilDiv(arrays.channels, p.plane_groups);
  const int64_t lanes_in_all = CeilDiv(g.x.window.size(), kOutputs<T>);
  const bool planar = g.inner == 1 && lanes_in_all >= 8 * kPlanarThreads;
  p.tiles = CeilDiv(lanes_in_all, planar ? kPlanarThreads : kMaxThreads / p.planes);
  p.lanes = planar ? kPlanarThreads : CeilDiv(lanes_in_all, p.tiles);
  p.pitch = PlanePitch<T>(p.lanes * kOutputs<T> + RoundUp(p.taps, kWide<T>), p.planes);

  const Grid grid{.blocks = g.groups.size() * p.tiles * p.plane_groups,
                  .threads = dim3(p.planes * p.lanes),
                  .shared_bytes = p.planes * p.pitch * int{sizeof(T)}};
  if constexpr (kMaxChain<T> < kMaxRegisterTaps1d) {
    if (p.taps > kMaxChain<T>) {
      return Launch(cuda, grid, planar ? Register1d<T, true, true> : Register1d<T, false, true>, p);
    }
  }
  return Launch(cuda, grid, planar ? Register1d<T, true, false> : Register1d<T, false, false>, p);
}

template absl::Status ConvolveRegister1d(const CudaContext&, const Geometry&,
                                         const RegisterArrays<float>&);
template absl::Status ConvolveRegister1d(const CudaContext&, const Geometry&,
                                         const RegisterArrays<double>&);

}  // namespace gpulane
