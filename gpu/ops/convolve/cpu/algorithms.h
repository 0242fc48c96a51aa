// The CPU's convolution algorithms. They return early once KernelArgs::Proceed() fails.
#pragma once

#include "gpu/ops/convolve/geometry.h"

namespace gpulane {

// Tiles in the L1 cache, on vectors. Any type and size. Of the launch in `geometry`, it computes
// these positions along `middle` and `inner`.
void ConvolveDirect(const CpuContext& cpu, const Geometry& geometry, Range middle, Range inner,
                    const KernelArgs& args);

// Overlap-save, for floats. The launch covers the whole result.
void ConvolveByFft(const CpuContext& cpu, const Geometry& geometry, const KernelArgs& args);
int64_t FftScratchBytes(const CpuContext& cpu, const Geometry& geometry, DType dtype);
int64_t FftPreparedBytes(const Geometry& geometry, DType dtype);

}  // namespace gpulane
