#pragma once

#include "gpu/array/host_device.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// The quantiles of lines that are sorted. Operands: those, and the float64 fractions, whose shape
// comes first in the result's.
struct PickQuantiles {
  // What to give for a position between two elements. kMedian is their mean, as numpy.median rounds
  // it.
  enum class Rule : uint8_t { kLinear, kLower, kHigher, kNearest, kMidpoint, kMedian };

  GPULANE_HOST_DEVICE static bool Interpolates(Rule rule) {
    return rule == Rule::kLinear || rule == Rule::kMidpoint || rule == Rule::kMedian;
  }

  Rule rule = Rule::kLinear;
  // From 0.
  int axis = 0;
  bool skip_nan = false;

  static constexpr TypeSet kTypes = kRealsAndBool;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
