#include "gpu/ops/convolve/convolve.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "gpu/array/convert.h"
#include "gpu/ops/convolve/geometry.h"

namespace gpulane {
namespace {

// Whether float32 holds every partial sum of this integer convolution exactly. It does for most
// integer filters on images and audio, which can then run on the float32 kernels.
bool ExactInFloat32(const Operand& input, const Operand& mask) {
  if (SizeOf(input.spec.dtype) > 2 || mask.constant == nullptr) return false;
  double bound = 0;
  Dispatch(mask.spec.dtype, [&]<typename T>() {
    for (const T tap : std::span(static_cast<const T*>(mask.constant), mask.spec.count())) {
      bound += std::abs(Convert<double>(tap));
    }
  });
  return std::ldexp(bound, 8 * SizeOf(input.spec.dtype)) <= 0x1p24;
}

Cut CutOf(const Geometry& geometry) {
  const ConvolvedAxis& rows = geometry.rows();
  const int64_t lookahead = rows.taps - 1 + std::max<int64_t>(rows.origin, 0);
  return {.groups = geometry.outer,
          .operand_rows = rows.length,
          .result_rows = rows.outputs,
          // With wrap, the first outputs read the last inputs.
          .lookahead = geometry.boundary == Boundary::kWrap ? rows.length : lookahead};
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
                   .cut = CutOf(resolved.geometry)};
}

}  // namespace gpulane
