#include "gpu/ops/filter/filter.h"

#include "base/status_macros.h"

namespace gpulane {
namespace {

absl::StatusOr<Signature> DescribeFlat(Operands operands) {
  const ArraySpec& input = operands[0].spec;
  if (operands[1].spec.dtype != DType::kBool) {
    return InvalidArgument("condition is ", operands[1].spec.ToString(),
                           " but must be bool; compare it with something, or cast it");
  }
  RETURN_IF_ERROR(CheckSameShape("condition", operands[1], operands[0]));
  return Signature{.operand_types = {input.dtype, DType::kBool},
                   .results = {{"result", {input.dtype, {input.count()}}}}};
}

}  // namespace

absl::StatusOr<Signature> Filter::Describe(Operands operands) const {
  ASSIGN_OR_RETURN(Signature signature, DescribeFlat(operands));
  if (indices)
    signature.results.push_back({"indices", {DType::kInt64, {operands[0].spec.count()}}});
  signature.counted = true;
  return signature;
}

absl::StatusOr<Signature> Partition::Describe(Operands operands) const {
  ASSIGN_OR_RETURN(Signature signature, DescribeFlat(operands));
  signature.results.push_back({"count", {DType::kInt64, {}}});
  return signature;
}

AxisMap Filter::MapAxes(Operands, int result) const {
  return result == 0 ? AxisMap{.values = {0}} : AxisMap();
}

AxisMap Partition::MapAxes(Operands operands, int result) const {
  return Filter().MapAxes(operands, result);
}

absl::StatusOr<FlowRule> Filter::Flow(Operands) const { return NeedsAllRows(); }

absl::StatusOr<FlowRule> Partition::Flow(Operands) const { return NeedsAllRows(); }

}  // namespace gpulane
