// A block computes one run of outputs of one signal, for up to kMaxPlanes interleaved channels.
#include <algorithm>

#include "gpu/ops/convolve/cuda/sliding_window.cuh"

namespace gpulane {
namespace register_1d {

using sliding::kOutputs;

constexpr int kPlanarThreads = 128;
constexpr int kMaxThreads = 256;
template <typename T>
constexpr int kMaxPlanes = 4 * kWide<T>;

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
  sliding::Mask<T> mask;
};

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
    p.arrays.input.Visit([&](const auto* input) {
      FetchRun(moved, lanes, input + signal * g.x.length * stride + channel, stride, g.x.length,
               g.boundary, x + g.x.origin + lane, lanes, share_of(outputs + p.mask.taps - 1));
    });
  }
  AwaitTile();

  T* own = tile + (kPlanar ? threadIdx.x * kOutputs<T>
                           : threadIdx.x / lanes * p.pitch + threadIdx.x % lanes * kOutputs<T>);
  T sums[kOutputs<T>] = {};
  if (!kPlanar || int(threadIdx.x) * kOutputs<T> < outputs)
    sliding::ApplyMask<1, kTwoChains>(p.mask, own, sums);

  // The sums go out through the tile, so that a warp writes neighbouring addresses.
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kOutputs<T>; i += kWide<T>) StoreWide(own + i, &sums[i]);
  __syncthreads();

  T* output = p.arrays.output + (signal * g.x.outputs + x) * stride + channel;
  if (kPlanar && outputs % kWide<T> == 0 && reinterpret_cast<uintptr_t>(output) % 16 == 0) {
#pragma unroll
    for (int i = 0; i < kOutputs<T> / kWide<T>; ++i) {
      const int at = i * lanes + lane;
      if (at * kWide<T> < outputs)
        reinterpret_cast<float4*>(output)[at] = reinterpret_cast<const float4*>(tile)[at];
    }
  } else if (moves) {
    StoreRun(moved, lanes, output + lane * stride, lanes * stride, share_of(outputs));
  }
}

template <typename T>
absl::Status Run(const CudaContext& cuda, const Geometry& g, const RegisterArrays<T>& arrays) {
  Parameters<T> p{.g = g, .arrays = arrays, .mask = {g.x, arrays.mask}};

  // Channels and outputs are spread evenly, so that no block is left with a sliver.
  p.plane_groups = CeilDiv(arrays.channels, kMaxPlanes<T>);
  p.planes = CeilDiv(arrays.channels, p.plane_groups);
  const int64_t lanes_in_all = CeilDiv(g.x.window.size(), kOutputs<T>);
  const bool planar = g.inner == 1 && lanes_in_all >= kPlanarThreads / 2;
  p.tiles = CeilDiv(lanes_in_all, planar ? kPlanarThreads : kMaxThreads / p.planes);
  p.lanes = planar ? kPlanarThreads : CeilDiv(lanes_in_all, p.tiles);
  p.pitch = PlanePitch<T>(p.mask.Reach(p.lanes * kOutputs<T>), p.planes);

  const Grid grid{.blocks = g.groups.size() * p.tiles * p.plane_groups,
                  .threads = dim3(p.planes * p.lanes),
                  .shared_bytes = p.planes * p.pitch * int{sizeof(T)}};
  if constexpr (kMaxChain<T> < kMaxRegisterTaps1d) {
    if (p.mask.NeedsTwoChains()) {
      return Launch(cuda, grid, planar ? Register1d<T, true, true> : Register1d<T, false, true>, p);
    }
  }
  return Launch(cuda, grid, planar ? Register1d<T, true, false> : Register1d<T, false, false>, p);
}

}  // namespace register_1d

template <typename T>
absl::Status ConvolveRegister1d(const CudaContext& cuda, const Geometry& g,
                                const RegisterArrays<T>& arrays) {
  return register_1d::Run(cuda, g, arrays);
}

template absl::Status ConvolveRegister1d(const CudaContext&, const Geometry&,
                                         const RegisterArrays<float>&);
template absl::Status ConvolveRegister1d(const CudaContext&, const Geometry&,
                                         const RegisterArrays<double>&);

}  // namespace gpulane
