#pragma once

#include <optional>

#include "gpu/array/host_device.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// Exact quantiles of each line, by selection. Operands: the input, and the float64 fractions, whose
// shape comes first in the result's.
struct Quantiles {
  // What to give for a position between two elements. kMedian is their mean, as numpy.median rounds
  // it.
  enum class Rule : uint8_t { kLinear, kLower, kHigher, kNearest, kMidpoint, kMedian };

  // For more quantiles than this, it is quicker to sort the lines first.
  static constexpr int kMostWorthSelecting = 9;

  GPULANE_HOST_DEVICE static bool Interpolates(Rule rule) {
    return rule == Rule::kLinear || rule == Rule::kMidpoint || rule == Rule::kMedian;
  }

  Rule rule = Rule::kLinear;
  // From 0. With none, all elements are one line.
  std::optional<int> axis;
  bool skip_nan = false;
  // The lines are sorted, so there is nothing to select.
  bool sorted = false;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;

  bool IsSorted(const ArraySpec& input) const {
    return sorted || LayoutAround(input, axis).length < 2;
  }
  // For both devices.
  static Cost CostOfSelecting(Operands operands);
};

}  // namespace gpulane
