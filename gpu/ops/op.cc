#include "gpu/ops/op.h"

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<Signature> Op::Describe(Operands operands) const {
  const TypeSet types = held_->types();
  for (const Operand& operand : operands) {
    if (types.Has(operand.spec.dtype)) continue;
    return InvalidArgument(&operand == operands.data() ? "input" : "an operand", " is ",
                           NameOf(operand.spec.dtype), ", but the operation takes ",
                           types.ToString());
  }
  return held_->Describe(operands);
}

}  // namespace gpulane
