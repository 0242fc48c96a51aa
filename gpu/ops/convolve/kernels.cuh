// The CUDA convolution algorithms.
#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/convolve/geometry.h"

namespace gpulane {

// One thread an output, straight from global memory. Any type and size.
absl::Status ConvolveBasic(const CudaContext& cuda, const Geometry& geometry, const Call& call);

inline constexpr int kMaxRegisterTaps1d = 255;
inline constexpr int kMaxRegisterTaps2d = 15;

// Each addition can lose 2^-24 of a float32 sum, so a longer running sum could err by over 1e-5.
inline constexpr int kMaxFloatChain = 165;

// What one launch of a register kernel reads and writes.
struct RegisterArrays {
  // On the device, at the first channel to compute.
  const float* input;
  float* output;
  // On the host, at the first tap.
  const float* mask;
  // How many of the `inner` interleaved channels to compute.
  int64_t channels;
};

// A tile in shared memory, many outputs a thread, and the mask as a kernel parameter.
absl::Status ConvolveRegister1d(const CudaContext& cuda, const Geometry& geometry,
                                const RegisterArrays& arrays);
absl::Status ConvolveRegister2d(const CudaContext& cuda, const Geometry& geometry,
                                const RegisterArrays& arrays);

}  // namespace gpulane
