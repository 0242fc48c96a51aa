// result[i] = input[locate(i)], for any rule that finds an element. locate(i) is the same as
// locate.Finish(locate.Begin(i)), of which the first part reads the index and the second uses it.
#pragma once

#include "gpu/device/cuda/launch.cuh"

namespace gpulane::picks {

inline constexpr int kThreads = 256;
inline constexpr int kItems = 4;

// A thread takes kItems picks a block apart, so that each round of its loads is in flight together.
inline Grid GridOf(int64_t count) { return {CeilDiv(count, kThreads * kItems), dim3(kThreads)}; }
__device__ inline int64_t Own(int i) {
  return (int64_t{blockIdx.x} * kItems + i) * kThreads + threadIdx.x;
}

// For each of the thread's picks. Past the last, it finds that one again.
template <typename Locate>
__device__ __forceinline__ void LocateOwn(const Locate& locate, int64_t count,
                                          int64_t (&positions)[kItems]) {
  decltype(locate.Begin(0)) begun[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) begun[i] = locate.Begin(min(Own(i), count - 1));
#pragma unroll
  for (int i = 0; i < kItems; ++i) positions[i] = locate.Finish(begun[i]);
}

template <typename Locate, typename Bits>
__global__ void __launch_bounds__(kThreads)
    PickKernel(const __grid_constant__ Locate locate, int64_t count, const Bits* input,
               Bits* result, int32_t* failed) {
  int64_t sources[kItems];
  Bits values[kItems];
  LocateOwn(locate, count, sources);
#pragma unroll
  for (int i = 0; i < kItems; ++i) values[i] = sources[i] < 0 ? 0 : input[sources[i]];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (sources[i] < 0) *failed = 1;
    if (Own(i) < count) result[Own(i)] = values[i];
  }
}

// Where locate(i) is negative, the element is 0 and `failed` becomes 1.
template <typename Locate, typename Bits>
absl::Status Pick(const CudaContext& cuda, const Locate& locate, int64_t count, const Bits* input,
                  Bits* result, int32_t* failed) {
  return Launch(cuda, GridOf(count), PickKernel<Locate, Bits>, locate, count, input, result,
                failed);
}

}  // namespace gpulane::picks
