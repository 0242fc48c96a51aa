#include "gpu/ops/convolve/convolve.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "gpu/array/convert.h"
#include "gpu/ops/convolve/axes.h"
#include "gpu/ops/convolve/geometry.h"
#include "gpu/ops/op.h"
#include "gpu/ops/window/halo.h"

namespace gpulane {
namespace {

// From so many taps, an FFT in float64 is quicker than direct sums in int64, and in float32.
constexpr int64_t kLeastTapsAgainstIntegers = 64;
constexpr int64_t kLeastTapsAgainstFloat32 = 256;

// No integer of this type is larger in magnitude.
double LargestOf(DType dtype) {
  if (dtype == DType::kBool) return 1;
  return std::ldexp(1, 8 * SizeOf(dtype) - (IsSigned(dtype) ? 1 : 0));
}

// The sum of a power of the magnitudes of a constant mask's taps.
double SumOfPowers(const Operand& mask, int power) {
  double sum = 0;
  Dispatch<Convolve::kTypes>(mask.spec.dtype, [&]<typename T>() {
    for (const T tap : std::span(static_cast<const T*>(mask.constant), mask.spec.count()))
      sum += std::pow(std::abs(Convert<double>(tap)), power);
  });
  return sum;
}

// Whether float32 holds every partial sum of this integer convolution exactly. It does for most
// integer filters on images and audio, which can then run on the float32 kernels.
bool ExactInFloat32(const Operand& input, const Operand& mask) {
  if (SizeOf(input.spec.dtype) > 2 || mask.constant == nullptr) return false;
  return std::ldexp(SumOfPowers(mask, 1), 8 * SizeOf(input.spec.dtype)) <= 0x1p24;
}

// Whether an FFT in float64 is sure to err by less than a half, so that rounding makes it exact. By
// Percival (2003), an output errs by at most the product of the block's and the mask's L2 norms,
// times 3 (1 + sqrt(5) + b) roundings for each bit of the block's size, if roots of unity err by b.
bool ExactByFft(const Operand& input, const Operand& mask, const Geometry& g) {
  constexpr double kErrorForEachBit = 3 * (1 + 2.24 + 8) * 0x1p-53;
  const auto taps = static_cast<double>(g.x.taps * g.y.taps);
  // No block of an OverlapSave is larger, and a transform takes two at once.
  const auto side = [](int64_t length) { return std::max(256.0, 8 * static_cast<double>(length)); };
  const double block =
      g.two_dimensional ? side(g.x.taps) * side(g.y.taps) : std::max(0x1p16, side(g.x.taps));
  const double of_block = LargestOf(input.spec.dtype) * std::sqrt(2 * block);
  const double of_mask = mask.constant != nullptr ? std::sqrt(SumOfPowers(mask, 2))
                                                  : LargestOf(mask.spec.dtype) * std::sqrt(taps);
  return of_block * of_mask * std::log2(block) * kErrorForEachBit < 0.5;
}

// The type in which integers are convolved. The result is int64 in any case.
DType TypeForIntegers(const Convolve& op, Operands operands, const Geometry& g) {
  const bool single = ExactInFloat32(operands[0], operands[1]);
  const int64_t least = single ? kLeastTapsAgainstFloat32 : kLeastTapsAgainstIntegers;
  if (op.algorithm.empty() && g.x.taps * g.y.taps >= least &&
      ExactByFft(operands[0], operands[1], g))
    return DType::kFloat64;
  return single ? DType::kFloat32 : DType::kInt64;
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
