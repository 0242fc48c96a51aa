// Totals of the values that share a key. Their order of summation depends on the data alone, so
// results repeat to the bit.
#pragma once

#include "gpu/ops/reduce/reduce.h"

namespace gpulane {

// Operands: the values, and a key for each element or for each row. Results: the sorted distinct
// keys, and the reduction of each one's values.
struct ReduceGroups {
  // As ReduceSegments takes it.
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

// The sum of the weights in each bin of a histogram. Operands: the weights, the labels that
// Histogram gave their elements, and the edges, for the number of bins.
struct SumInBins {
  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

inline bool KeysAreForRows(const ArraySpec& values, const ArraySpec& keys) {
  return keys.rank() == 1 && values.rank() > 1;
}

}  // namespace gpulane
