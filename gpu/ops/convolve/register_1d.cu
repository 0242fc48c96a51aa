// A block computes one run of outputs of one signal, for up to kMaxPlanes interleaved channels.
// A thread computes kOutputs neighbours from a window of samples that slides through its registers,
// so each sample that it reads from shared memory feeds kOutputs multiply-adds.
#include <algorithm>

#include "gpu/ops/convolve/kernels.cuh"
#include "gpu/ops/convolve/tile.cuh"

namespace gpulane {
namespace {

// An odd multiple of 4, which keeps the 16-byte reads of neighbouring threads in separate banks.
constexpr int kOutputs = 20;
constexpr int kWindow = kOutputs + 4;
constexpr int kPlanarThreads = 128;
constexpr int kMaxThreads = 256;
constexpr int kMaxPlanes = 16;
constexpr int kFirstChain = kMaxFloatChain / kWindow * kWindow;

struct Parameters {
  Geometry g;
  RegisterArrays arrays;
  // The grid is [signals, tiles, plane_groups], and a block is [planes, lanes].
  int tiles;
  int plane_groups;
  int planes;
  int lanes;
  int pitch;
  int taps;
  float weights[kMaxRegisterTaps1d];
};

// Applies taps [first, first + kWindow), after which the window is back in its first position.
// The last round stops at the mask's end: a padding of zeros would spread a NaN.
template <bool kLast>
__device__ void ApplyRound(const Parameters& p, int first, const float* samples,
                           float (&window)[kWindow], float (&sums)[kOutputs]) {
#pragma unroll
  for (int t = 0; t < kWindow; ++t) {
    if (kLast && first + t >= p.taps) return;
    if (t % 4 == 0) Load4(&window[(t + kOutputs) % kWindow], samples + first + t + kOutputs);
    const float weight = p.weights[first + t];
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) sums[i] = fmaf(weight, window[(t + i) % kWindow], sums[i]);
  }
}

// With kTwoChains, the first kFirstChain taps are summed apart from the rest.
template <bool kTwoChains>
__device__ void ApplyMask(const Parameters& p, const float* samples, float (&sums)[kOutputs]) {
  float window[kWindow];
#pragma unroll
  for (int i = 0; i < kOutputs; i += 4) Load4(&window[i], samples + i);
  float early[kOutputs] = {};
  int first = 0;
  if constexpr (kTwoChains) {
#pragma unroll 1
    for (; first < kFirstChain; first += kWindow)
      ApplyRound<false>(p, first, samples, window, early);
  }
#pragma unroll 1
  for (; first + kWindow <= p.taps; first += kWindow) {
    ApplyRound<false>(p, first, samples, window, sums);
  }
  ApplyRound<true>(p, first, samples, window, sums);
  if constexpr (kTwoChains) {
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) sums[i] += early[i];
  }
}

// kPlanar is the case of one channel, where the compiler can fold every stride.
template <bool kPlanar, bool kTwoChains>
__global__ void __launch_bounds__(kMaxThreads) Register1d(const __grid_constant__ Parameters p) {
  extern __shared__ __align__(16) float tile[];
  const Geometry& g = p.g;
  const int planes = kPlanar ? 1 : p.planes;
  const int lanes = kPlanar ? kPlanarThreads : p.lanes;
  const int64_t stride = kPlanar ? 1 : g.inner;

  const unsigned plane_groups = kPlanar ? 1 : p.plane_groups;
  const unsigned run = blockIdx.x / plane_groups;
  const int64_t signal = g.groups.begin + run / p.tiles;
  const int64_t x = g.x.window.begin + int64_t{run % p.tiles} * lanes * kOutputs;
  const int outputs = min(int64_t{lanes} * kOutputs, g.x.window.end - x);

  // While moving data, neighbouring threads take neighbouring channels, as global memory has them.
  const int lane = threadIdx.x / planes;
  const int64_t channel = int64_t{blockIdx.x % plane_groups} * planes + threadIdx.x % planes;
  const bool moves = kPlanar || channel < p.arrays.channels;
  float* moved = tile + threadIdx.x % planes * p.pitch + lane;
  const auto share_of = [&](int count) { return (count - lane + lanes - 1) / lanes; };

  if (moves) {
    FetchRun(moved, lanes, p.arrays.input + signal * g.x.length * stride + channel, stride,
             g.x.length, g.boundary, x + g.x.origin + lane, lanes, share_of(outputs + p.taps - 1));
  }
  AwaitTile();

  float* own = tile + (kPlanar ? threadIdx.x * kOutputs
                               : threadIdx.x / lanes * p.pitch + threadIdx.x % lanes * kOutputs);
  float sums[kOutputs] = {};
  ApplyMask<kTwoChains>(p, own, sums);

  // The sums go out through the tile, so that a warp writes neighbouring addresses.
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kOutputs; i += 4) Store4(own + i, &sums[i]);
  __syncthreads();

  float* output = p.arrays.output + (signal * g.x.outputs + x) * stride + channel;
  if (kPlanar && outputs == lanes * kOutputs && reinterpret_cast<uintptr_t>(output) % 16 == 0) {
#pragma unroll
    for (int i = 0; i < kOutputs / 4; ++i) {
      const int at = i * lanes + lane;
      reinterpret_cast<float4*>(output)[at] = reinterpret_cast<const float4*>(tile)[at];
    }
  } else if (moves) {
    StoreRun(moved, lanes, output + lane * stride, lanes * stride, share_of(outputs));
  }
}

}  // namespace

absl::Status ConvolveRegister1d(const CudaContext& cuda, const Geometry& g,
                                const RegisterArrays& arrays) {
  Parameters p{.g = g, .arrays = arrays, .taps = static_cast<int>(g.x.taps)};
  for (int t = 0; t < p.taps; ++t) p.weights[t] = arrays.mask[t * g.x.mask_stride];

  // Channels and outputs are spread evenly, so that no block is left with a sliver.
  p.plane_groups = CeilDiv(arrays.channels, kMaxPlanes);
  p.planes = CeilDiv(arrays.channels, p.plane_groups);
  const int64_t lanes_in_all = CeilDiv(g.x.window.size(), kOutputs);
  const bool planar = g.inner == 1 && lanes_in_all >= 8 * kPlanarThreads;
  p.tiles = CeilDiv(lanes_in_all, planar ? kPlanarThreads : kMaxThreads / p.planes);
  p.lanes = planar ? kPlanarThreads : CeilDiv(lanes_in_all, p.tiles);
  p.pitch = PlanePitch(p.lanes * kOutputs + RoundUp(p.taps, 4), p.planes);

  const Grid grid{.blocks = g.groups.size() * p.tiles * p.plane_groups,
                  .threads = dim3(p.planes * p.lanes),
                  .shared_bytes = p.planes * p.pitch * 4};
  if (p.taps > kMaxFloatChain)
    return Launch(cuda, grid, planar ? Register1d<true, true> : Register1d<false, true>, p);
  return Launch(cuda, grid, planar ? Register1d<true, false> : Register1d<false, false>, p);
}

}  // namespace gpulane
