#include "gpu/ops/contract.h"

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<DType> CommonType(const Operand& a, const Operand& b) {
  if (a.weak == b.weak) return Promote(a.spec.dtype, b.spec.dtype);
  return a.weak ? PromoteWeak(b.spec.dtype, a.spec.dtype) : PromoteWeak(a.spec.dtype, b.spec.dtype);
}

absl::Status CheckSameShape(std::string_view field, const Operand& operand, const Operand& input) {
  if (operand.bounded || input.bounded ? operand.spec.rank() == input.spec.rank()
                                       : operand.spec.shape == input.spec.shape) {
    return absl::OkStatus();
  }
  return InvalidArgument(field, " is ", operand.spec.ToString(),
                         " but needs the shape of the input, ", input.spec.ToString());
}

}  // namespace gpulane
