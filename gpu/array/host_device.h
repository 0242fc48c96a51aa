#pragma once

#include <cstdint>

// Marks a function that the CPU and the CUDA kernels share.
#ifdef __CUDACC__
#define GPULANE_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define GPULANE_HOST_DEVICE inline
#endif

// The same, for one that is too long to repeat in an unrolled loop.
#ifdef __CUDACC__
#define GPULANE_OUT_OF_LINE __host__ __device__ __noinline__
#else
#define GPULANE_OUT_OF_LINE inline
#endif

// Before a loop in such a function: where a kernel's array has to stay in registers, and where the
// rounds are too few to repay unrolling.
#ifdef __CUDA_ARCH__
#define GPULANE_UNROLL _Pragma("unroll")
#define GPULANE_ROLLED _Pragma("unroll 1")
#else
#define GPULANE_UNROLL
#define GPULANE_ROLLED
#endif

namespace gpulane {

GPULANE_HOST_DEVICE constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
GPULANE_HOST_DEVICE constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

}  // namespace gpulane
