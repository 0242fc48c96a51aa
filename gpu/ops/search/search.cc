#include "gpu/ops/search/search.h"

#include <bit>

#include "base/status_macros.h"

namespace gpulane {
namespace {

// A step of the search waits for memory about as long as this many multiply-adds take.
constexpr double kStepWork = 64;

}  // namespace

absl::StatusOr<Signature> Search::Describe(Operands operands) const {
  const Operand& sorted = operands[0];
  const Operand& values = operands[1];
  if (sorted.spec.rank() != 1)
    return InvalidArgument("the sorted array is ", sorted.spec.ToString(), " but needs one axis");
  // As in NumPy, weak numbers keep their full precision.
  ASSIGN_OR_RETURN(const DType dtype, Promote(sorted.spec.dtype, values.spec.dtype));
  const ArraySpec result{DType::kInt64, values.spec.shape};
  RETURN_IF_ERROR(Within("result", result.Validate()));
  Cut cut = Cut::Elementwise(result.count());
  cut.piecewise = 1U << 1;
  return Signature{.operand_types = {dtype, dtype}, .results = {{"result", result}}, .cut = cut};
}

AxisMap Search::MapAxes(Operands operands, int) const {
  return {.links = AxisMap::Like(1, operands[1].spec.rank()).links};
}

absl::StatusOr<FlowRule> Search::Flow(Operands operands) const {
  if (operands[0].flows) return InvalidArgument("the sorted array has to be in the header");
  return FlowByRow();
}

Method Search::MethodFor(Operands operands) {
  const int steps = std::bit_width(static_cast<uint64_t>(operands[0].spec.count()));
  return {"bisect",
          Cost::Arithmetic(kStepWork * steps * static_cast<double>(operands[1].spec.count()))};
}

}  // namespace gpulane
