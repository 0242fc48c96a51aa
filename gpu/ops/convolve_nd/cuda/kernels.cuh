// The tuned CUDA kernels of N-D convolutions. Each offers a method, or says what it would need.
#pragma once

#include <optional>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/convolve_nd/stencil.h"
#include "gpu/ops/stages.h"

namespace gpulane {

// Any mask whose box fits shared memory.
absl::StatusOr<Method> OfferStencilTiles(const CudaContext& cuda, const Stencil& stencil);
absl::Status RunStencilTiles(const CudaContext& cuda, const Stencil& stencil,
                             const KernelArgs& args);

// Small masks on volumes of floats, with many outputs a thread.
absl::StatusOr<Method> OfferVolumes(const CudaContext& cuda, const Stencil& stencil);
absl::Status RunVolumes(const CudaContext& cuda, const Stencil& stencil, const KernelArgs& args);

// Large masks on volumes of floats, by transforms of tiles in each plane. The first gives how many
// samples those take in all, or nothing if it does not serve.
std::optional<double> SamplesOfPlanes(const CudaContext& cuda, const Stencil& stencil);
absl::Status RunPlanes(Stages<CudaContext>& stages, const Stencil& stencil, const KernelArgs& args);

// Rows of complex64, by overlap-save in one kernel.
absl::StatusOr<Method> OfferComplexRows(const Stencil& stencil);
absl::Status RunComplexRows(const CudaContext& cuda, const Stencil& stencil,
                            const KernelArgs& args);

}  // namespace gpulane
