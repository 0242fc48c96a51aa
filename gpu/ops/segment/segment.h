#pragma once

#include "gpu/ops/reduce/reduce.h"

namespace gpulane {

// Reduces runs of neighbouring rows, each to one row, with the types and the accuracy of Reduce.
// Operands: the rows, and the int64 position at which each run ends. Those are trusted to ascend
// within the rows, so no request can name this.
struct ReduceSegments {
  // A sum, min, max, mean, var or std. Its axis has no effect. For a min or a max, no run is
  // empty.
  Reduce reduction;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
