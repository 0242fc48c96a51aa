#include "gpu/ops/transform/broadcast.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gpulane {
namespace {

absl::StatusOr<Shape> BroadcastShape(Operands operands) {
  const bool bounded = std::ranges::any_of(operands, &Operand::bounded);
  ArraySpec whole = operands[0].spec;
  for (const Operand& operand : operands.subspan(1)) {
    const Shape& own = operand.spec.shape;
    Shape shape = whole.shape;
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
    auto length = shape.end() - std::ssize(own);
    for (const int64_t other : own) {
      if (bounded) {
        *length = std::max(*length, other);
      } else if (*length == 1) {
        *length = other;
      } else if (other != 1 && other != *length) {
        return InvalidArgument(whole.ToString(), " and ", operand.spec.ToString(),
                               " cannot be broadcast together");
      }
      ++length;
    }
    whole.shape = shape;
  }
  return whole.shape;
}

}  // namespace

absl::StatusOr<Signature> DescribeBroadcast(Operands operands, std::span<const DType> results) {
  ASSIGN_OR_RETURN(const Shape shape, BroadcastShape(operands));
  Signature signature;
  for (const DType dtype : results) {
    signature.results.push_back({"result", {dtype, shape}});
    RETURN_IF_ERROR(Within("result", signature.results.back().spec.Validate()));
  }
  const int64_t count = signature.results[0].spec.count();
  signature.cut = Cut::Elementwise(count);
  signature.cut.piecewise = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    signature.operand_types.push_back(operands[i].spec.dtype);
    if (operands[i].spec.count() == count) signature.cut.piecewise |= 1U << i;
  }
  return signature;
}

Broadcast::Broadcast(const Shape& operand, const Shape& result)
    : is_short_(ArraySpec{.shape = result}.count() <= std::numeric_limits<int32_t>::max()) {
  // The elements of the result and of the operand along the axes so far.
  int64_t period = 1;
  int64_t stride = 1;
  bool had = true;
  for (size_t back = 1; back <= result.size(); ++back) {
    const int64_t length = result[result.size() - back];
    if (length == 1) continue;
    const bool has = back <= operand.size() && operand[operand.size() - back] == length;
    if (period == 1) {
      step_ = has ? 1 : 0;
    } else if (has != had) {
      // At the end of a period, it either goes on to new elements or back to the same ones.
      terms_[size_++] = {period, has ? stride : -stride,
                         ShortDivisor(is_short_ ? static_cast<int>(period) : 1)};
    }
    had = has;
    period *= length;
    if (has) stride *= length;
  }
}

}  // namespace gpulane
