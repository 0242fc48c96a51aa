#include "gpu/ops/sort/sort.h"

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<Signature> Sort::Describe(Operands operands) const {
  const ArraySpec& keys = operands[0].spec;
  RETURN_IF_ERROR(keys.Axis(axis).status());
  Signature signature{.operand_types = {keys.dtype}};
  if (sorted) signature.results.push_back({"sorted", keys});
  if (indices) signature.results.push_back({"indices", {DType::kInt64, keys.shape}});
  if (operands.size() > 1) {
    const ArraySpec& payload = operands[1].spec;
    if (payload.shape != keys.shape) {
      return InvalidArgument("payload is ", payload.ToString(),
                             " but needs the shape of the keys, ", keys.ToString());
    }
    signature.operand_types.push_back(payload.dtype);
    signature.results.push_back({"payload", payload});
  }
  if (signature.results.empty()) {
    return InvalidArgument("omit_sorted leaves nothing to return; ask for indices or a payload");
  }
  return signature;
}

}  // namespace gpulane
