#pragma once

#include <cstdint>

// Marks a function that the CPU and the CUDA kernels share.
#ifdef __CUDACC__
#define GPULANE_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define GPULANE_HOST_DEVICE inline
#endif

namespace gpulane {

GPULANE_HOST_DEVICE constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
GPULANE_HOST_DEVICE constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

}  // namespace gpulane
