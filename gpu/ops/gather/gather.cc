#include "gpu/ops/gather/gather.h"

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<Signature> Gather::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  const ArraySpec& indices = operands[1].spec;
  if (IsFloat(indices.dtype) || indices.dtype == DType::kBool) {
    return InvalidArgument("indices is ", indices.ToString(), " but must be integers",
                           IsFloat(indices.dtype) ? "" : "; to pick by bool, use filter");
  }
  ArraySpec result{input.dtype, indices.shape};
  if (axis) {
    ASSIGN_OR_RETURN(const int along, input.Axis(*axis));
    result.shape.insert(result.shape.begin(), input.shape.begin(), input.shape.begin() + along);
    result.shape.insert(result.shape.end(), input.shape.begin() + along + 1, input.shape.end());
  }
  RETURN_IF_ERROR(Within("result", result.Validate()));

  const int64_t length = LayoutAround(input, axis).length;
  const bool narrow = SizeOf(indices.dtype) < 4 || indices.dtype == DType::kInt32;
  // As int64, the largest uint64 would pass for -1.
  const DType index = indices.dtype == DType::kUint64 ? DType::kUint64
                      : narrow                        ? DType::kInt32
                                                      : DType::kInt64;
  return Signature{.operand_types = {input.dtype, index},
                   .results = {{"result", result}},
                   .data_error = absl::OutOfRangeError(
                       length == 0 ? "indices has entries but the axis is empty"
                                   : absl::StrCat("indices has an entry outside ", -length, " to ",
                                                  length - 1))};
}

absl::StatusOr<Signature> Reverse::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  if (axis) RETURN_IF_ERROR(input.Axis(*axis).status());
  return Signature{.operand_types = {input.dtype}, .results = {{"result", input}}};
}

}  // namespace gpulane
