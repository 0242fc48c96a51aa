#include "gpu/ops/scan/scan.h"

#include "base/status_macros.h"
#include "gpu/ops/monoids.h"

namespace gpulane {

absl::StatusOr<Signature> Scan::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  if (axis) RETURN_IF_ERROR(input.Axis(*axis).status());
  if (!accumulates()) RETURN_IF_ERROR(CheckOrdered("input", operands[0]));
  const DType dtype = accumulates() ? WidenedType(input.dtype) : input.dtype;
  const ArraySpec result{accumulates() ? TotalType(dtype) : dtype,
                         axis ? input.shape : Shape{input.count()}};
  RETURN_IF_ERROR(Within("result", result.Validate()));
  return Signature{.operand_types = {dtype}, .results = {{"result", result}}};
}

AxisMap Scan::MapAxes(Operands operands, int) const {
  const int rank = operands[0].spec.rank();
  return axis ? AxisMap::Like(0, rank) : AxisMap::Flattening(rank, /*reordered=*/false);
}

}  // namespace gpulane
