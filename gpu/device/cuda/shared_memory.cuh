#pragma once

#include <cuda_pipeline.h>

#include <type_traits>

namespace gpulane {

// The block's dynamic shared memory.
template <typename T>
__device__ T* SharedMemory() {
  extern __shared__ float4 shared_memory[];
  return reinterpret_cast<T*>(shared_memory);
}

// Starts a copy into shared memory. From 4 bytes, and with nothing to convert, it holds no
// register, so a whole tile can be in flight.
template <typename T, typename From>
__device__ void Fetch(T* shared, const From* global) {
  if constexpr (std::is_same_v<T, From> && sizeof(T) >= 4) {
    __pipeline_memcpy_async(shared, global, sizeof(T));
  } else {
    *shared = *global;
  }
}

// Waits for every thread's Fetch().
__device__ inline void AwaitTile() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

}  // namespace gpulane
