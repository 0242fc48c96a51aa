#include "gpu/ops/contract.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<DType> CommonType(const Operand& a, const Operand& b) {
  if (a.weak == b.weak) return Promote(a.spec.dtype, b.spec.dtype);
  return a.weak ? PromoteWeak(b.spec.dtype, a.spec.dtype) : PromoteWeak(a.spec.dtype, b.spec.dtype);
}

absl::Status CheckOrdered(std::string_view field, const Operand& operand) {
  if (!IsComplex(operand.spec.dtype)) return absl::OkStatus();
  return InvalidArgument(field, " is ", NameOf(operand.spec.dtype),
                         ", which has no order; take its abs, real or imag first");
}

absl::Status CheckSameShape(std::string_view field, const Operand& operand, const Operand& input) {
  if (operand.bounded || input.bounded ? operand.spec.rank() == input.spec.rank()
                                       : operand.spec.shape == input.spec.shape) {
    return absl::OkStatus();
  }
  return InvalidArgument(field, " is ", operand.spec.ToString(),
                         " but needs the shape of the input, ", input.spec.ToString());
}

bool CrossesRows(std::optional<int> axis, const Operand& input) {
  return !axis || *axis == 0 || *axis == -input.spec.rank();
}

absl::StatusOr<FlowRule> FlowByRowUnlessAlong(std::optional<int> axis, Operands operands) {
  RETURN_IF_ERROR(CheckAllFlow(operands));
  if (CrossesRows(axis, operands[0])) return NeedsAllRows();
  return FlowByRow();
}

absl::Status NeedsAllRows() { return InvalidArgument("it needs all rows at once"); }

absl::Status CheckAllFlow(Operands operands) {
  if (std::ranges::all_of(operands, &Operand::flows)) return absl::OkStatus();
  return InvalidArgument("both of its arrays have to flow");
}

}  // namespace gpulane
