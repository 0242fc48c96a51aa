#pragma once

#include "gpu/ops/op.h"

namespace gpulane {

// Runs a linear operation of real numbers on complex ones. It sees the two parts of its first
// operand and of its result as a further axis at the end, so it has to count its axes from 0.
struct OnParts {
  Op op;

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
