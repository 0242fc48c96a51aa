#include "gpu/ops/lines/line_pass.h"

namespace gpulane {

absl::StatusOr<Signature> LinePass::Describe(Operands operands) const {
  Signature signature;
  for (const Operand& operand : operands) signature.operand_types.push_back(operand.spec.dtype);
  for (const ValueId id : outputs) signature.results.push_back({"result", specs.at(id)});
  return signature;
}

// A plan follows axes and flows before it fuses kernels, so these claim nothing.
AxisMap LinePass::MapAxes(Operands, int) const { return {}; }
absl::StatusOr<FlowRule> LinePass::Flow(Operands) const { return NeedsAllRows(); }

}  // namespace gpulane
