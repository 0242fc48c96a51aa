#include "gpu/ops/op.h"

#include <algorithm>
#include <vector>

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<Signature> Op::Describe(Operands operands) const {
  const TypeSet types = held_->types();
  const auto taken = [&](const Operand& operand) { return types.Has(operand.spec.dtype); };
  if (std::ranges::all_of(operands, taken)) return held_->Describe(operands);

  std::vector<Operand> widened(operands.begin(), operands.end());
  for (Operand& operand : widened) {
    if (taken(operand)) continue;
    if (!types.Has(WidenedType(operand.spec.dtype))) {
      return InvalidArgument(&operand == widened.data() ? "input" : "an operand", " is ",
                             NameOf(operand.spec.dtype), ", but the operation takes ",
                             (types | kHalves).ToString());
    }
    operand.spec.dtype = WidenedType(operand.spec.dtype);
    operand.constant = nullptr;
  }
  return held_->Describe(widened);
}

}  // namespace gpulane
