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

Broadcast::Broadcast(const Shape& operand, const Shape& result) {
  int rank = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= result.size(); ++back) {
    const int64_t length = result[result.size() - back];
    if (length == 1) continue;
    const bool present = back <= operand.size() && operand[operand.size() - back] == length;
    if (rank > 0 && present == (axes_[rank - 1].stride != 0)) {
      axes_[rank - 1].length = Divisor(axes_[rank - 1].length.value() * length);
    } else {
      axes_[rank++] = {Divisor(length), present ? stride : 0};
    }
    if (present) stride *= length;
  }
  rank_ = std::max(rank, 1);
}

}  // namespace gpulane
