#include "gpu/ops/unique/distinct.h"

#include "gpu/ops/unique/runs.h"

namespace gpulane {

absl::StatusOr<Signature> Distinct::Describe(Operands operands) const {
  return Runs{counts}.Describe(operands);
}

AxisMap Distinct::MapAxes(Operands operands, int result) const {
  return Runs().MapAxes(operands, result);
}

absl::StatusOr<FlowRule> Distinct::Flow(Operands) const { return NeedsAllRows(); }

}  // namespace gpulane
