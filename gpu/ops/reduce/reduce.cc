#include "gpu/ops/reduce/reduce.h"

#include <algorithm>
#include <cstdlib>

#include "base/status_macros.h"
#include "gpu/ops/monoids.h"

namespace gpulane {
namespace {

using Kind = Reduce::Kind;

DType ResultType(Kind kind, DType input) {
  switch (kind) {
    case Kind::kSum:
    case Kind::kProd:
    case Kind::kDot: return TotalType(input);
    case Kind::kMin:
    case Kind::kMax: return input;
    case Kind::kMean: return IsInexact(input) ? WidenedType(input) : DType::kFloat64;
    case Kind::kVar:
    case Kind::kStd: return RealFor(ResultType(Kind::kMean, input));
    case Kind::kArgmin:
    case Kind::kArgmax:
    case Kind::kCountNonzero: return DType::kInt64;
  }
  std::abort();
}

Shape ResultShape(const Shape& input, std::optional<int> axis, bool keep_dims) {
  Shape shape;
  for (int i = 0; i < std::ssize(input); ++i) {
    const bool reduced = !axis || i == *axis;
    if (!reduced || keep_dims) shape.push_back(reduced ? 1 : input[i]);
  }
  return shape;
}

// Weak integers take the sign of the integers that they meet, and have to fit it.
absl::StatusOr<DType> TypeWithWeakIntegers(const Operand& typed, const Operand& weak) {
  const DType wide = TotalType(typed.spec.dtype);
  if (SizeOf(weak.spec.dtype) < 8 || weak.constant == nullptr || weak.spec.dtype == wide) {
    return Promote(wide, weak.spec.dtype);
  }
  const std::span bits(static_cast<const int64_t*>(weak.constant), weak.spec.count());
  if (std::ranges::none_of(bits, [](int64_t each) { return each < 0; })) return wide;
  return InvalidArgument("the integers without a dtype do not all fit ", NameOf(wide));
}

absl::StatusOr<DType> OperandType(Kind kind, Operands operands) {
  if ((kind == Kind::kDot) != (operands.size() == 2)) {
    return InvalidArgument("other is for dot alone, and dot needs it");
  }
  if (kind != Kind::kDot) return operands[0].spec.dtype;
  RETURN_IF_ERROR(CheckSameShape("other", operands[1], operands[0]));
  const Operand& a = operands[0];
  const Operand& b = operands[1];
  const bool integers = !IsInexact(a.spec.dtype) && !IsInexact(b.spec.dtype);
  return Within("input and other", !integers || a.weak == b.weak ? CommonType(a, b)
                                   : a.weak                      ? TypeWithWeakIntegers(b, a)
                                                                 : TypeWithWeakIntegers(a, b));
}

}  // namespace

absl::StatusOr<Signature> Reduce::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  std::optional<int> along;
  if (axis) {
    ASSIGN_OR_RETURN(along, input.Axis(*axis));
  }
  if (ddof < 0) return InvalidArgument("ddof is ", ddof, " but must be 0 or more");
  if (ddof > 0 && kind != Kind::kVar && kind != Kind::kStd) {
    return InvalidArgument("ddof is ", ddof, " but applies to var and std alone");
  }
  const bool position = kind == Kind::kArgmin || kind == Kind::kArgmax;
  const bool compares = position || kind == Kind::kMin || kind == Kind::kMax;
  if (compares) RETURN_IF_ERROR(CheckOrdered("input", operands[0]));
  if (compares && LayoutAround(input, axis).length == 0) {
    return InvalidArgument("the input ", input.ToString(),
                           " is empty where it is reduced, so it has no minimum or maximum");
  }
  ASSIGN_OR_RETURN(const DType dtype, OperandType(kind, operands));
  const DType result = unrounded && IsInexact(dtype) ? DoubleFor(dtype) : ResultType(kind, dtype);

  Signature signature{
      .operand_types = std::vector(operands.size(), dtype),
      .results = {{"result", {result, ResultShape(input.shape, along, keep_dims)}}}};
  if (position && skip_nan && IsInexact(dtype) && input.count() > 0) {
    signature.data_error = InvalidArgument(
        "with skip_nan, argmin and argmax have no answer where every element is NaN");
  }
  return signature;
}

AxisMap Reduce::MapAxes(Operands operands, int) const {
  const int rank = operands[0].spec.rank();
  AxisMap map;
  for (int from = 0; from < rank; ++from) {
    const bool reduced = !axis || from == (*axis + rank) % rank;
    if (reduced && !keep_dims) continue;
    map.links.push_back({static_cast<int>(map.links.size()), 0, from, false, reduced});
  }
  if (kind != Kind::kArgmin && kind != Kind::kArgmax && kind != Kind::kCountNonzero)
    map.values = {0};
  if (kind == Kind::kDot) map.values.push_back(1);
  return map;
}

}  // namespace gpulane
