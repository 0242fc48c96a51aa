// Moving tiles between global memory, shared memory and registers.
#pragma once

#include <cuda_pipeline.h>

#include "gpu/ops/convolve/boundary.h"

namespace gpulane {

// Starts a copy into shared memory. It holds no register, so a whole tile can be in flight.
__device__ inline void Fetch(float* shared, const float* global) {
  __pipeline_memcpy_async(shared, global, sizeof(float));
}

// Waits for every thread's Fetch().
__device__ inline void AwaitTile() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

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
__device__ inline void FetchRun(float* to, int to_step, const float* line, int64_t stride,
                                int64_t length, Boundary boundary, int64_t first, int step,
                                int count) {
  if (first >= 0 && first + int64_t{count - 1} * step < length) {
    const float* from = line + first * stride;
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
__device__ inline void StoreRun(const float* from, int from_step, float* to, int64_t to_step,
                                int count) {
#pragma unroll 4
  for (int i = 0; i < count; ++i, from += from_step, to += to_step) *to = *from;
}

// 16-byte accesses; the address in memory must be aligned.
__device__ inline void Load4(float* registers, const float* memory) {
  const float4 quad = *reinterpret_cast<const float4*>(memory);
  registers[0] = quad.x;
  registers[1] = quad.y;
  registers[2] = quad.z;
  registers[3] = quad.w;
}

__device__ inline void Store4(float* memory, const float* registers) {
  *reinterpret_cast<float4*>(memory) = {registers[0], registers[1], registers[2], registers[3]};
}

// Interleaved channels are split into planes in shared memory. This is the distance between planes
// of `size` floats that keeps the threads of a warp, which alternate among them, in separate banks.
inline int PlanePitch(int size, int planes) {
  if (planes == 1) return RoundUp(size, 4);
  return RoundUp(size, 32) + RoundUp(32 / planes, 4);
}

}  // namespace gpulane
