#include "gpu/ops/cast/cast.h"

#include <algorithm>

#include "gpu/array/convert.h"

namespace gpulane {

absl::StatusOr<Signature> Cast::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  return Signature{.operand_types = {input.dtype},
                   .results = {{"result", {to, input.shape}}},
                   .cut = Cut::Elementwise(input.count())};
}

void CastOnHost(DType from, const void* input, DType to, void* output, int64_t count) {
  Dispatch(from, [&]<typename From>() {
    Dispatch(to, [&]<typename To>() {
      const auto* first = static_cast<const From*>(input);
      std::transform(first, first + count, static_cast<To*>(output),
                     [](From value) { return Convert<To>(value); });
    });
  });
}

}  // namespace gpulane
