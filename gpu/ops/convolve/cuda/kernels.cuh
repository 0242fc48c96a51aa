// The CUDA convolution algorithms. choose.cu knows what each can serve.
#pragma once

#include <optional>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/convolve/cuda/gpu_times.h"
#include "gpu/ops/convolve/cuda/samples.cuh"

namespace gpulane {

// One thread an output, straight from global memory.
absl::Status ConvolveBasic(const CudaContext& cuda, const Geometry& geometry,
                           const KernelArgs& args);

// A block a tile, read through shared memory, the L2 cache or a texture.
absl::Status ConvolveTiled(const CudaContext& cuda, const Geometry& geometry,
                           const KernelArgs& args);
absl::Status ConvolveCached(const CudaContext& cuda, const Geometry& geometry,
                            const KernelArgs& args);
absl::Status ConvolveTexture(const CudaContext& cuda, const Geometry& geometry,
                             const KernelArgs& args);
// How many blocks each of those launches.
int64_t SweepBlocks(const Geometry& geometry);
// The largest input of a texture on the current device.
absl::StatusOr<int64_t> MaxTextureElements(DType dtype);

// Overlap-save in several passes, as QuickestFft() has chosen. The launch covers the whole result.
absl::Status ConvolveInRounds(const CudaContext& cuda, const FftChoice& choice,
                              const KernelArgs& args);
int64_t RoundsScratchBytes(const FftChoice& choice, DType dtype);
int64_t RoundsPreparedBytes(const FftChoice& choice, DType dtype);

// The same in one kernel. The launch covers whole pairs.
absl::Status ConvolveByFusedFft(const CudaContext& cuda, const FftChoice& choice,
                                const KernelArgs& args);
// A table of roots of unity, and each mask's transform.
inline int64_t FusedFftScratchBytes(const OverlapSave& blocks, DType dtype) {
  return (1 + blocks.geometry().channels) * blocks.size() * 2 * SizeOf(dtype);
}

// Calls `visit.template operator()<T, kBits>()` for an FftChoice's `row_bits`.
template <typename Visitor>
absl::Status DispatchBlockFft(DType dtype, int bits, Visitor visit) {
  const auto for_type = [&]<typename T>(T) {
    if constexpr (MaxBlockBits(2 * sizeof(T)) > 12) {
      if (bits == 14) return visit.template operator()<T, 14>();
      if (bits == 13) return visit.template operator()<T, 13>();
    }
    if (bits == 12) return visit.template operator()<T, 12>();
    return bits == 11 ? visit.template operator()<T, 11>() : visit.template operator()<T, 10>();
  };
  return dtype == DType::kFloat32 ? for_type(float{}) : for_type(double{});
}

// By the kernels below. The scratch of a separable mask is for what lies between its passes.
absl::Status ConvolveRegister(const CudaContext& cuda, const Geometry& geometry,
                              const KernelArgs& args);
absl::Status ConvolveSeparable(const CudaContext& cuda, const Geometry& geometry,
                               const KernelArgs& args);

inline constexpr int kMaxRegisterTaps1d = 255;
inline constexpr int kMaxRegisterTaps2d = 15;

// Each addition can lose 2^-24 of a float32 sum, so a longer running sum could err by over 1e-5.
// In float64, no mask of the register kernels is too long.
template <typename T>
inline constexpr int kMaxChain = std::is_same_v<T, float> ? 165 : kMaxRegisterTaps1d;

// What one launch of a register kernel reads and writes.
template <typename T>
struct RegisterArrays {
  // On the device, at the first channel to compute.
  Samples<T> input;
  T* output;
  // On the host, at the first tap.
  const T* mask;
  // How many of the `inner` interleaved channels to compute.
  int64_t channels;
};

// A tile in shared memory, many outputs a thread, and the mask as a kernel parameter. For float and
// double.
template <typename T>
absl::Status ConvolveRegister1d(const CudaContext& cuda, const Geometry& geometry,
                                const RegisterArrays<T>& arrays);
// Nothing unless several of the signals fit a block.
template <typename T>
std::optional<absl::Status> ConvolveRegisterShort(const CudaContext& cuda, const Geometry& geometry,
                                                  const RegisterArrays<T>& arrays);
template <typename T>
absl::Status ConvolveRegisterColumns(const CudaContext& cuda, const Geometry& geometry,
                                     const RegisterArrays<T>& arrays);
template <typename T>
absl::Status ConvolveRegister2d(const CudaContext& cuda, const Geometry& geometry,
                                const RegisterArrays<T>& arrays);

// Takes the fastest-varying coordinate off `index`.
template <typename Index>
__device__ int64_t NextCoordinate(Index& index, int64_t size) {
  if (size == 1) return 0;
  const Index coordinate = index % static_cast<Index>(size);
  index /= static_cast<Index>(size);
  return coordinate;
}

}  // namespace gpulane
