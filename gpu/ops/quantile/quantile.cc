#include "gpu/ops/quantile/quantile.h"

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<Signature> Quantiles::Describe(Operands operands) const {
  RETURN_IF_ERROR(CheckOrdered("input", operands[0]));
  const ArraySpec& input = operands[0].spec;
  // Any byte but 0 is true, and all of those have to rank alike.
  const DType read = input.dtype == DType::kBool ? DType::kUint8 : input.dtype;
  const DType between = IsInexact(read) ? WidenedType(read) : DType::kFloat64;
  ArraySpec result{Interpolates(rule) ? between : read, operands[1].spec.shape};
  for (int at = 0; axis && at < input.rank(); ++at) {
    if (at != *axis) result.shape.push_back(input.shape[at]);
  }
  RETURN_IF_ERROR(Within("result", result.Validate()));
  if (LayoutAround(input, axis).length == 0 && !IsInexact(result.dtype))
    return InvalidArgument("the input is empty where it is reduced, so it has no such quantile");
  return Signature{.operand_types = {read, DType::kFloat64},
                   .results = {{"result", result, Interpolates(rule) ? between : input.dtype}}};
}

AxisMap Quantiles::MapAxes(Operands operands, int) const {
  AxisMap map{.values = {0}};
  int to = operands[1].spec.rank();
  for (int from = 0; axis && from < operands[0].spec.rank(); ++from) {
    if (from != *axis) map.links.push_back({to++, 0, from});
  }
  return map;
}

absl::StatusOr<FlowRule> Quantiles::Flow(Operands operands) const {
  ASSIGN_OR_RETURN(FlowRule rule, FlowByRowUnlessAlong(axis, operands.first(1)));
  if (operands[1].spec.rank() > 0) return InvalidArgument("the quantiles would displace the rows");
  return rule;
}

Cost Quantiles::CostOfSelecting(Operands operands) {
  return Cost::Passes(2 + static_cast<double>(operands[1].spec.count()));
}

}  // namespace gpulane
