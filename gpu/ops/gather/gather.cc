#include "gpu/ops/gather/gather.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<DType> IndexTypeFor(const ArraySpec& indices) {
  if (IsInexact(indices.dtype) || indices.dtype == DType::kBool) {
    return InvalidArgument("indices is ", indices.ToString(), " but must be integers",
                           IsInexact(indices.dtype) ? "" : "; to pick by bool, use filter");
  }
  // As int64, the largest uint64 would pass for -1.
  if (indices.dtype == DType::kUint64) return DType::kUint64;
  const bool narrow = SizeOf(indices.dtype) < 4 || indices.dtype == DType::kInt32;
  return narrow ? DType::kInt32 : DType::kInt64;
}

absl::Status IndexOutOfRange(int64_t length) {
  return absl::OutOfRangeError(
      length == 0 ? "indices has entries but the axis is empty"
                  : absl::StrCat("indices has an entry outside ", -length, " to ", length - 1));
}

absl::StatusOr<Signature> Gather::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  const ArraySpec& indices = operands[1].spec;
  ASSIGN_OR_RETURN(const DType index, IndexTypeFor(indices));
  ArraySpec result{input.dtype, indices.shape};
  if (axis) {
    ASSIGN_OR_RETURN(const int along, input.Axis(*axis));
    result.shape.insert(result.shape.begin(), input.shape.begin(), input.shape.begin() + along);
    result.shape.insert(result.shape.end(), input.shape.begin() + along + 1, input.shape.end());
  }
  RETURN_IF_ERROR(Within("result", result.Validate()));
  return Signature{.operand_types = {input.dtype, index},
                   .results = {{"result", result}},
                   .data_error = IndexOutOfRange(LayoutAround(input, axis).length)};
}

absl::StatusOr<Signature> Reverse::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  if (axis) RETURN_IF_ERROR(input.Axis(*axis).status());
  return Signature{.operand_types = {input.dtype}, .results = {{"result", input}}};
}

AxisMap Gather::MapAxes(Operands operands, int) const {
  const int rank = operands[0].spec.rank();
  const int index_rank = operands[1].spec.rank();
  if (!axis) return index_rank == 1 ? AxisMap::Flattening(rank, true) : AxisMap{.values = {0}};
  AxisMap map = AxisMap::Reordering(0, rank, axis);
  // The axes of the indices take the place of that one, and only a single axis can stand for it.
  const auto picked = std::ranges::find(map.links, true, &AxisMap::Link::reordered);
  for (auto later = picked + 1; later != map.links.end(); ++later) later->axis += index_rank - 1;
  if (index_rank != 1) map.links.erase(picked);
  return map;
}

AxisMap Reverse::MapAxes(Operands operands, int) const {
  return AxisMap::Reordering(0, operands[0].spec.rank(), axis);
}

absl::StatusOr<FlowRule> Gather::Flow(Operands operands) const {
  if (operands[1].flows) return InvalidArgument("its indices have to be in the header");
  return FlowByRowUnlessAlong(axis, operands.first(1));
}

absl::StatusOr<FlowRule> Reverse::Flow(Operands operands) const {
  return FlowByRowUnlessAlong(axis, operands);
}

}  // namespace gpulane
