// Moving tiles between global memory, shared memory and registers.
#pragma once

#include "gpu/device/cuda/map.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/convolve/boundary.h"

namespace gpulane {

// Extend(), with the rare case and its 64-bit division kept out of line.
static __device__ __noinline__ int64_t ExtendOutside(int64_t position, int64_t length,
                                                     Boundary boundary) {
  return Extend(position, length, boundary);
}

__device__ inline int64_t Locate(int64_t position, int64_t length, Boundary boundary) {
  if (position >= 0 && position < length) return position;
  return ExtendOutside(position, length, boundary);
}

// Fetches `count` positions of an extended line, `step` apart from `first`, to places `to_step`
// apart. Neighbouring positions of `line` are `stride` elements apart.
template <typename T>
__device__ void FetchRun(T* to, int to_step, const T* line, int64_t stride, int64_t length,
                         Boundary boundary, int64_t first, int step, int count) {
  if (first >= 0 && first + int64_t{count - 1} * step < length) {
    const T* from = line + first * stride;
    stride *= step;
#pragma unroll 8
    for (int i = 0; i < count; ++i, to += to_step, from += stride) Fetch(to, from);
    return;
  }
#pragma unroll 1
  for (int i = 0; i < count; ++i, to += to_step, first += step) {
    const int64_t position = Locate(first, length, boundary);
    if (position == kOutside) {
      *to = 0;
    } else {
      Fetch(to, line + position * stride);
    }
  }
}

// The reverse, for outputs.
template <typename T>
__device__ void StoreRun(const T* from, int from_step, T* to, int64_t to_step, int count) {
#pragma unroll 4
  for (int i = 0; i < count; ++i, from += from_step, to += to_step) *to = *from;
}

// Elements in a 16-byte access. For those below, the address in memory must be aligned.
template <typename T>
inline constexpr int kWide = 16 / sizeof(T);

template <typename T>
__device__ void LoadWide(T* registers, const T* memory) {
  const auto packet = *reinterpret_cast<const Packet<T, kWide<T>>*>(memory);
#pragma unroll
  for (int i = 0; i < kWide<T>; ++i) registers[i] = packet.elements[i];
}

template <typename T>
__device__ void StoreWide(T* memory, const T* registers) {
  if constexpr (std::is_same_v<T, float>) {
    *reinterpret_cast<float4*>(memory) = {registers[0], registers[1], registers[2], registers[3]};
  } else {
    *reinterpret_cast<double2*>(memory) = {registers[0], registers[1]};
  }
}

// Interleaved channels are split into planes in shared memory. This is the distance between planes
// of `size` elements that keeps the threads of a warp, which alternate among them, in separate
// banks.
template <typename T>
int PlanePitch(int size, int planes) {
  constexpr int kBanks = 8 * kWide<T>;
  if (planes == 1) return RoundUp(size, kWide<T>);
  return RoundUp(size, kBanks) + RoundUp(kBanks / planes, kWide<T>);
}

}  // namespace gpulane
