#include "gpu/ops/convolve/convolve.h"

#include "base/status_macros.h"
#include "gpu/ops/convolve/axes.h"
#include "gpu/ops/convolve/geometry.h"
#include "gpu/ops/convolve/integers.h"
#include "gpu/ops/convolve/overlap_save.h"
#include "gpu/ops/op.h"
#include "gpu/ops/window/halo.h"

namespace gpulane {
namespace {

// The result is int64 in any case.
DType TypeForIntegers(const Convolve& op, Operands operands, const Geometry& g) {
  const double transformed = op.algorithm.empty() ? OverlapSave::MostInTransform(g) : 0;
  return IntegerConvolution{g.x.taps * g.y.taps, /*least_taps_against_float32=*/256, transformed}
      .TypeFor(operands[0], operands[1]);
}

Halo HaloOf(const Geometry& geometry) {
  const ConvolvedAxis& rows = geometry.rows();
  return {rows.length, rows.outputs, rows.taps, rows.origin, geometry.boundary};
}

}  // namespace

absl::StatusOr<Signature> Convolve::Describe(Operands operands) const {
  const Operand& input = operands[0];
  const Operand& mask = operands[1];
  if (mask.bounded) return InvalidArgument("the mask's length may not depend on the data");
  ASSIGN_OR_RETURN(const auto resolved, Resolve(*this, input.spec, mask.spec));
  ASSIGN_OR_RETURN(DType dtype, Within("input and mask", CommonType(input, mask)));
  std::optional<DType> cast_to;
  if (!IsFloat(dtype)) {
    cast_to = DType::kInt64;
    dtype = TypeForIntegers(*this, operands, resolved.geometry);
  }
  // Images come as bytes, and a pass to widen them would take nearly as long as a small mask does.
  const bool bytes = input.spec.dtype == DType::kUint8 && dtype == DType::kFloat32;
  return Signature{.operand_types = {bytes ? DType::kUint8 : dtype, dtype},
                   .results = {{"result", {dtype, resolved.result_shape}, cast_to}},
                   .cut = HaloOf(resolved.geometry).ToCut(resolved.geometry.outer)};
}

AxisMap Convolve::MapAxes(Operands operands, int) const {
  return AxisMap::Like(0, operands[0].spec.rank());
}

absl::StatusOr<FlowRule> Convolve::Flow(Operands operands) const {
  RETURN_IF_ERROR(CheckMayFlow(*this, operands));
  ASSIGN_OR_RETURN(const auto resolved, Resolve(*this, operands[0].spec, operands[1].spec));
  if (resolved.first_axis != 0) return FlowByRow();
  return HaloOf(resolved.geometry).ToFlowRule(ExcerptsOf(*this));
}

}  // namespace gpulane
