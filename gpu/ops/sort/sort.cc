#include "gpu/ops/sort/sort.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<Signature> Sort::Describe(Operands operands) const {
  const ArraySpec& keys = operands[0].spec;
  RETURN_IF_ERROR(CheckOrdered("input", operands[0]));
  if (top < 0) return InvalidArgument("top is ", top, " but must be 0 or more");
  Shape shape = {std::min(top, keys.count())};
  if (axis) {
    ASSIGN_OR_RETURN(const int along, keys.Axis(*axis));
    shape = keys.shape;
    shape[along] = std::min(top, shape[along]);
  }
  Signature signature{.operand_types = {keys.dtype}};
  if (sorted) signature.results.push_back({"sorted", {keys.dtype, shape}});
  if (indices) signature.results.push_back({"indices", {DType::kInt64, shape}});
  if (operands.size() > 1) {
    RETURN_IF_ERROR(CheckSameShape("payload", operands[1], operands[0]));
    signature.operand_types.push_back(operands[1].spec.dtype);
    signature.results.push_back({"payload", {operands[1].spec.dtype, shape}});
  }
  if (signature.results.empty()) {
    return InvalidArgument("omit_sorted leaves nothing to return; ask for indices or a payload");
  }
  return signature;
}

AxisMap Sort::MapAxes(Operands operands, int result) const {
  const int rank = operands[0].spec.rank();
  const bool is_indices = indices && result == (sorted ? 1 : 0);
  const int operand = is_indices || (sorted && result == 0) ? 0 : 1;
  AxisMap map = axis ? AxisMap::Reordering(operand, rank, axis) : AxisMap{.values = {operand}};
  if (is_indices) map.values.clear();
  return map;
}

absl::StatusOr<FlowRule> Sort::Flow(Operands operands) const {
  return FlowByRowUnlessAlong(axis, operands);
}

}  // namespace gpulane
