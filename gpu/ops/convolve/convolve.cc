#include "gpu/ops/convolve/convolve.h"

#include <cmath>

#include "base/status_macros.h"
#include "gpu/array/convert.h"
#include "gpu/ops/convolve/axes.h"
#include "gpu/ops/convolve/geometry.h"
#include "gpu/ops/op.h"
#include "gpu/ops/window/halo.h"

namespace gpulane {
namespace {

// Whether float32 holds every partial sum of this integer convolution exactly. It does for most
// integer filters on images and audio, which can then run on the float32 kernels.
bool ExactInFloat32(const Operand& input, const Operand& mask) {
  if (SizeOf(input.spec.dtype) > 2 || mask.constant == nullptr) return false;
  double bound = 0;
  Dispatch<Convolve::kTypes>(mask.spec.dtype, [&]<typename T>() {
    for (const T tap : std::span(static_cast<const T*>(mask.constant), mask.spec.count())) {
      bound += std::abs(Convert<double>(tap));
    }
  });
  return std::ldexp(bound, 8 * SizeOf(input.spec.dtype)) <= 0x1p24;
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
    dtype = ExactInFloat32(input, mask) ? DType::kFloat32 : DType::kInt64;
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
