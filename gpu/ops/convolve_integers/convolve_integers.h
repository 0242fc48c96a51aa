#pragma once

#include <optional>

#include "gpu/ops/convolve/integers.h"
#include "gpu/ops/op.h"

namespace gpulane {

// A convolution of integers whose types are too wide to prove that an FFT would be exact. With a
// long mask it looks at their values, which are mostly far smaller, and takes the FFT if those do.
struct ConvolveIntegers {
  // A Convolve or a ConvolveNd, with no named algorithm and no constant.
  Op op;

  // Nothing unless it looks at the values of these operands.
  std::optional<IntegerConvolution> BoundFor(Operands operands) const;

  static constexpr TypeSet kTypes = kRealsAndBool;
  absl::StatusOr<Signature> Describe(Operands operands) const { return op.Describe(operands); }
  AxisMap MapAxes(Operands operands, int result) const { return op.MapAxes(operands, result); }
  absl::StatusOr<FlowRule> Flow(Operands operands) const { return op.Flow(operands); }
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
