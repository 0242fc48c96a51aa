#include "gpu/ops/scan/scan.h"

#include "base/status_macros.h"
#include "gpu/ops/monoids.h"

namespace gpulane {

absl::StatusOr<Signature> Scan::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  if (axis) RETURN_IF_ERROR(input.Axis(*axis).status());
  const ArraySpec result{accumulates() ? TotalType(input.dtype) : input.dtype,
                         axis ? input.shape : Shape{input.count()}};
  RETURN_IF_ERROR(Within("result", result.Validate()));
  return Signature{.operand_types = {input.dtype}, .results = {{"result", result}}};
}

AxisMap Scan::MapAxes(Operands operands, int) const {
  const int rank = operands[0].spec.rank();
  return axis ? AxisMap::Like(0, rank) : AxisMap::Flattening(rank, /*reordered=*/false);
}

}  // namespace gpulane
