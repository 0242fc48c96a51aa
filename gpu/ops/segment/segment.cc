#include "gpu/ops/segment/segment.h"

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<Signature> ReduceSegments::Describe(Operands operands) const {
  const ArraySpec& rows = operands[0].spec;
  Reduce whole = reduction;
  whole.axis.reset();
  ASSIGN_OR_RETURN(const Signature of_one, whole.Describe({{Operand{.spec = {rows.dtype}}}}));
  ArraySpec result{of_one.results[0].spec.dtype, rows.shape};
  result.shape[0] = operands[1].spec.count();
  RETURN_IF_ERROR(Within("result", result.Validate()));
  return Signature{.operand_types = {rows.dtype, DType::kInt64}, .results = {{"result", result}}};
}

AxisMap ReduceSegments::MapAxes(Operands operands, int) const {
  return AxisMap::Reordering(0, operands[0].spec.rank(), 0);
}

absl::StatusOr<FlowRule> ReduceSegments::Flow(Operands) const { return NeedsAllRows(); }

}  // namespace gpulane
