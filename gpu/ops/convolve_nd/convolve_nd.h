#pragma once

#include "gpu/ops/convolve/convolve.h"

namespace gpulane {

// The convolutions that Convolve's kernels do not take: over any number of axes, with a complex
// mask, with a constant beyond the input, or without the mask's zeros. Operands: the input and the
// mask.
struct ConvolveNd {
  // A correlation does not conjugate.
  Convolve how;
  double constant = 0;
  bool skip_zeros = false;

  static constexpr TypeSet kTypes = kRealsAndBool | kComplexNumbers;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
