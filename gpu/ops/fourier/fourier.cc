#include "gpu/ops/fourier/fourier.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "gpu/fft/mixed_radix.h"

namespace gpulane {

absl::StatusOr<Signature> Fourier::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  const bool from_real = real && !inverse;
  if (from_real && IsComplex(input.dtype))
    return InvalidArgument("the input is ", NameOf(input.dtype), ", but real needs real numbers");
  ArraySpec result = SignalOf(input);
  for (const int axis : axes) {
    if (result.shape[axis] < 1 && !operands[0].bounded)
      return InvalidArgument("the signal needs at least one element along axis ", axis);
    result.shape[axis] = std::max<int64_t>(result.shape[axis], 0);
  }
  const DType floats = FloatFor(input.dtype);
  result.dtype = real && inverse ? RealFor(floats) : ComplexFor(floats);
  if (from_real) result.shape[axes.back()] = result.shape[axes.back()] / 2 + 1;
  RETURN_IF_ERROR(Within("result", result.Validate()));
  return Signature{.operand_types = {from_real ? floats : ComplexFor(floats)},
                   .results = {{"result", result}}};
}

AxisMap Fourier::MapAxes(Operands operands, int) const {
  AxisMap map = AxisMap::Like(0, operands[0].spec.rank());
  std::erase_if(map.links,
                [&](const AxisMap::Link& link) { return std::ranges::count(axes, link.axis) > 0; });
  return map;
}

absl::StatusOr<FlowRule> Fourier::Flow(Operands operands) const {
  return FlowByRowUnlessAlong(std::ranges::min(axes), operands);
}

ArraySpec Fourier::SignalOf(const ArraySpec& input) const {
  ArraySpec signal = input;
  if (real && inverse) signal.shape[axes.back()] = 2 * input.shape[axes.back()] - (odd ? 1 : 2);
  return signal;
}

double Fourier::ScaleFor(const ArraySpec& signal) const {
  double count = 1;
  for (const int axis : axes) count *= static_cast<double>(signal.shape[axis]);
  if (norm == Norm::kOrtho) return 1 / std::sqrt(count);
  return inverse == (norm == Norm::kBackward) ? 1 / count : 1;
}

Method Fourier::MethodFor(const Operand& input, int64_t scratch_bytes) const {
  const ArraySpec signal = SignalOf(input.spec);
  const auto awkward = std::ranges::count_if(
      axes, [&](int axis) { return input.bounded || !SmallFactors(signal.shape[axis]); });
  return {awkward > 0 ? "bluestein" : "mixed-radix",
          Cost::Passes(static_cast<double>(3 * std::ssize(axes) + 20 * awkward)), scratch_bytes};
}

}  // namespace gpulane
