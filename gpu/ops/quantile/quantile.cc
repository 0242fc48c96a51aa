#include "gpu/ops/quantile/quantile.h"

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<Signature> PickQuantiles::Describe(Operands operands) const {
  const ArraySpec& sorted = operands[0].spec;
  const bool widened = Interpolates(rule) && !IsFloat(sorted.dtype);
  ArraySpec result{widened ? DType::kFloat64 : sorted.dtype, operands[1].spec.shape};
  for (int at = 0; at < sorted.rank(); ++at) {
    if (at != axis) result.shape.push_back(sorted.shape[at]);
  }
  RETURN_IF_ERROR(Within("result", result.Validate()));
  if (sorted.shape[axis] == 0 && !IsFloat(result.dtype))
    return InvalidArgument("the input is empty where it is reduced, so it has no such quantile");
  return Signature{.operand_types = {sorted.dtype, DType::kFloat64},
                   .results = {{"result", result}}};
}

AxisMap PickQuantiles::MapAxes(Operands operands, int) const {
  AxisMap map{.values = {0}};
  int to = operands[1].spec.rank();
  for (int from = 0; from < operands[0].spec.rank(); ++from) {
    if (from != axis) map.links.push_back({to++, 0, from});
  }
  return map;
}

absl::StatusOr<FlowRule> PickQuantiles::Flow(Operands operands) const {
  if (operands[1].spec.rank() > 0) return InvalidArgument("the quantiles would displace the rows");
  return FlowByRowUnlessAlong(axis, operands.first(1));
}

}  // namespace gpulane
