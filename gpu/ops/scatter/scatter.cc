#include "gpu/ops/scatter/scatter.h"

#include <algorithm>
#include <array>

#include "base/status_macros.h"
#include "gpu/ops/scatter/locator.h"
#include "gpu/ops/transform/broadcast.h"
#include "gpu/ops/transform/transform.h"

namespace gpulane {
namespace {

absl::StatusOr<Shape> BroadcastShapeOf(const Operand& a, const Operand& b) {
  ASSIGN_OR_RETURN(const Signature both, DescribeBroadcast(std::array{a, b}, {{a.spec.dtype}}));
  return both.results[0].spec.shape;
}

// They are cast to the input's type, but no fraction or weak number may be lost by that.
absl::Status CheckValues(const Operand& input, const Operand& values) {
  const DType to = input.spec.dtype;
  const DType from = values.spec.dtype;
  if ((IsInexact(from) && !IsInexact(to)) || (IsComplex(from) && !IsComplex(to)) ||
      (to == DType::kBool && from != to)) {
    return InvalidArgument("values is ", values.spec.ToString(), " but the input is ", NameOf(to),
                           "; cast them first");
  }
  if (IsInexact(to)) return absl::OkStatus();
  for (int64_t i = 0; values.weak && values.constant != nullptr && i < values.spec.count(); ++i) {
    const Operand number{
        {from}, true, static_cast<const char*>(values.constant) + i * SizeOf(from)};
    RETURN_IF_ERROR(
        Transform{"maximum"}.Describe(std::array{Operand{.spec = {to}}, number}).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<FlowRule> FlowByLines(std::optional<int> axis, Operands operands) {
  ASSIGN_OR_RETURN(FlowRule rule, FlowByRowUnlessAlong(axis, operands));
  const ArraySpec& input = operands[0].spec;
  for (const Operand& operand : operands) {
    if (operand.spec.rank() != input.rank() || operand.spec.shape[0] != input.shape[0])
      return InvalidArgument("broadcasting would move or repeat the rows");
  }
  return rule;
}

}  // namespace

absl::StatusOr<Shape> ShapeOfPicks(const Operand& input, const Operand& indices,
                                   std::optional<int> axis) {
  if (!axis) return indices.spec.shape;
  ASSIGN_OR_RETURN(const int along, input.spec.Axis(*axis));
  absl::Status misfit =
      InvalidArgument("indices is ", indices.spec.ToString(), " but needs the axes of ",
                      input.spec.ToString(), ", with any length along axis ", *axis);
  if (indices.spec.rank() != input.spec.rank()) return misfit;
  Operand lines = input;
  lines.spec.shape[along] = 1;
  const absl::StatusOr<Shape> shape = BroadcastShapeOf(lines, indices);
  return shape.ok() ? shape : misfit;
}

absl::StatusOr<Cost> CostOfScatter(Operands operands, std::optional<int> axis) {
  ASSIGN_OR_RETURN(const Shape shape, ShapeOfPicks(operands[0], operands[1], axis));
  int64_t bytes = operands[0].spec.bytes();
  for (const Operand& operand : operands) bytes += operand.spec.bytes();
  // Each pick moves a sector of memory or two.
  const double picked = 64 * static_cast<double>(ArraySpec{.shape = shape}.count());
  return Cost::Passes(1 + picked / static_cast<double>(std::max<int64_t>(bytes, 1)));
}

absl::StatusOr<Signature> GatherAlong::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  ASSIGN_OR_RETURN(const DType index, IndexTypeFor(operands[1].spec));
  ASSIGN_OR_RETURN(const Shape shape, ShapeOfPicks(operands[0], operands[1], axis));
  return Signature{.operand_types = {input.dtype, index},
                   .results = {{"result", {input.dtype, shape}}},
                   .data_error = IndexOutOfRange(LayoutAround(input, axis).length)};
}

absl::StatusOr<Signature> Scatter::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  const Operand& values = operands[2];
  ASSIGN_OR_RETURN(const DType index, IndexTypeFor(operands[1].spec));
  ASSIGN_OR_RETURN(const Shape shape, ShapeOfPicks(operands[0], operands[1], axis));
  RETURN_IF_ERROR(CheckValues(operands[0], values));
  const ArraySpec picks{index, shape};
  const bool bounded = operands[0].bounded || operands[1].bounded || values.bounded;
  if (const auto both = BroadcastShapeOf({.spec = picks, .bounded = bounded}, values);
      !both.ok() || (bounded ? both->size() != shape.size() : *both != shape)) {
    return InvalidArgument("values is ", values.spec.ToString(),
                           " but has to broadcast to the indices, ", picks.ToString());
  }
  return Signature{.operand_types = {input.dtype, index, input.dtype},
                   .results = {{"result", input}},
                   .data_error = IndexOutOfRange(LayoutAround(input, axis).length)};
}

AxisMap GatherAlong::MapAxes(Operands operands, int) const {
  return AxisMap::Reordering(0, operands[0].spec.rank(), axis);
}

AxisMap Scatter::MapAxes(Operands operands, int) const {
  AxisMap map = AxisMap::Like(0, operands[0].spec.rank());
  map.values.push_back(2);
  return map;
}

absl::StatusOr<FlowRule> GatherAlong::Flow(Operands operands) const {
  return FlowByLines(axis, operands);
}

absl::StatusOr<FlowRule> Scatter::Flow(Operands operands) const {
  // One number serves every row.
  return FlowByLines(axis, operands.first(operands[2].spec.rank() == 0 ? 2 : 3));
}

}  // namespace gpulane
