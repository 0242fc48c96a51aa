#include "gpu/ops/concatenate/concatenate.h"

#include <algorithm>

namespace gpulane {
namespace {

// NumPy's promotion, except that weak numbers leave floats as they are.
absl::StatusOr<DType> JoinedType(Operands operands) {
  DType dtype = DType::kBool;
  // Typed floats first: float32 holds int16 and uint16, but not the int32 that holds both.
  for (const bool floats : {true, false}) {
    const bool decided = IsInexact(dtype);
    for (const Operand& operand : operands) {
      if ((IsInexact(operand.spec.dtype) && !operand.weak) != floats) continue;
      if (decided && operand.weak) {
        if (IsComplex(operand.spec.dtype)) dtype = ComplexFor(dtype);
        continue;
      }
      ASSIGN_OR_RETURN(dtype, Promote(dtype, operand.spec.dtype));
    }
  }
  return dtype;
}

}  // namespace

absl::StatusOr<Signature> Concatenate::Describe(Operands operands) const {
  const ArraySpec& first = operands[0].spec;
  ASSIGN_OR_RETURN(const int along, first.Axis(axis));
  const bool bounded = std::ranges::any_of(operands, &Operand::bounded);
  ArraySpec result = first;
  for (const Operand& operand : operands.subspan(1)) {
    bool fits = operand.spec.rank() == first.rank();
    for (int at = 0; fits && at < first.rank(); ++at) {
      const int64_t length = operand.spec.shape[at];
      fits = at == along || bounded || length == first.shape[at];
      result.shape[at] =
          at == along ? result.shape[at] + length : std::max(result.shape[at], length);
    }
    if (!fits) {
      return InvalidArgument(first.ToString(), " and ", operand.spec.ToString(),
                             " cannot be joined along axis ", axis);
    }
  }
  ASSIGN_OR_RETURN(result.dtype, JoinedType(operands));
  RETURN_IF_ERROR(Within("result", result.Validate()));
  return Signature{.operand_types = std::vector(operands.size(), result.dtype),
                   .results = {{"result", result}}};
}

AxisMap Concatenate::MapAxes(Operands operands, int) const {
  AxisMap map;
  for (int operand = 0; operand < std::ssize(operands); ++operand) {
    const AxisMap own = AxisMap::Reordering(operand, operands[0].spec.rank(), axis);
    map.links.insert(map.links.end(), own.links.begin(), own.links.end());
    map.values.push_back(operand);
  }
  return map;
}

absl::StatusOr<FlowRule> Concatenate::Flow(Operands operands) const {
  return FlowByRowUnlessAlong(axis, operands);
}

}  // namespace gpulane
