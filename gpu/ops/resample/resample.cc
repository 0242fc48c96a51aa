#include "gpu/ops/resample/resample.h"

#include <algorithm>

#include "base/status_macros.h"
#include "gpu/ops/op.h"
#include "gpu/ops/resample/polyphase.h"
#include "gpu/ops/window/arguments.h"

namespace gpulane {
namespace {

constexpr int64_t kMaxFactor = 1 << 24;
constexpr int64_t kMaxTaps = 1 << 30;

// Where that is too many for an array, it is only some number that is.
int64_t OutputsFor(const Resample& op, int64_t taps, int64_t samples) {
  const __int128_t at_high_rate = op.mode == WindowMode::kFull
                                      ? __int128_t{samples - 1} * op.up + taps
                                      : __int128_t{samples} * op.up;
  return static_cast<int64_t>(
      std::clamp<__int128_t>((at_high_rate + op.down - 1) / op.down, 0, int64_t{1} << 62));
}

Halo HaloOf(const Resample& op, Operands operands) {
  const int64_t samples = LayoutAround(operands[0].spec, op.axis).length;
  const int64_t taps = operands[1].spec.count();
  const int64_t shift = op.mode == WindowMode::kSame ? (taps - 1) / 2 : 0;
  const int64_t depth = CeilDiv(taps, op.up);
  return Halo{samples,     OutputsFor(op, taps, samples),  depth, shift / op.up - (depth - 1),
              op.boundary, {op.up, op.down, shift % op.up}}
      .For(op.excerpt);
}

absl::Status CheckFactor(std::string_view field, int64_t factor) {
  if (factor >= 1 && factor <= kMaxFactor) return absl::OkStatus();
  return InvalidArgument(field, " is ", factor, " but must be from 1 to 2^24");
}

}  // namespace

absl::StatusOr<Signature> Resample::Describe(Operands operands) const {
  const Operand& input = operands[0];
  const Operand& taps = operands[1];
  RETURN_IF_ERROR(CheckFactor("up", up));
  RETURN_IF_ERROR(CheckFactor("down", down));
  if (mode == WindowMode::kValid)
    return InvalidArgument("mode is valid, but must be full, same or causal");
  if (taps.bounded) return InvalidArgument("the number of taps may not depend on the data");
  if (taps.spec.rank() != 1 || taps.spec.count() == 0 || taps.spec.count() > kMaxTaps)
    return InvalidArgument("taps is ", taps.spec.ToString(),
                           " but must have one axis, of 1 to 2^30");
  ASSIGN_OR_RETURN(const int along, input.spec.Axis(axis));
  ASSIGN_OR_RETURN(const DType common, Within("input and taps", CommonType(input, taps)));
  ArraySpec result{FloatFor(taps.weak && !input.weak ? input.spec.dtype : common),
                   input.spec.shape};
  RETURN_IF_ERROR(BitsOfConstant(constant, boundary, result.dtype).status());
  const Halo halo = HaloOf(*this, operands);
  RETURN_IF_ERROR(CheckExtensible(halo.length, halo.outputs, boundary));
  result.shape[along] = halo.outputs;
  RETURN_IF_ERROR(Within("result", result.Validate()));
  return Signature{.operand_types = {result.dtype, RealFor(result.dtype)},
                   .results = {{"result", result}},
                   .cut = halo.ToCut(input.spec.Extent(0, along))};
}

AxisMap Resample::MapAxes(Operands operands, int) const {
  return AxisMap::Like(0, operands[0].spec.rank());
}

absl::StatusOr<FlowRule> Resample::Flow(Operands operands) const {
  if (operands[1].flows) return InvalidArgument("its taps have to be in the header");
  if (!CrossesRows(axis, operands[0])) return FlowByRow();
  const auto outputs_of = [op = *this, taps = operands[1].spec.count()](int64_t rows) {
    return OutputsFor(op, taps, rows);
  };
  return HaloOf(*this, operands).ToFlowRule(ExcerptsOf(*this), outputs_of);
}

Polyphase Polyphase::Of(const Resample& op, Operands operands) {
  const AxisLayout layout = LayoutAround(operands[0].spec, op.axis);
  const bool complex = IsComplex(operands[0].spec.dtype);
  const Halo halo = HaloOf(op, operands);
  return {.groups = layout.outer,
          .length = halo.length,
          .outputs = halo.outputs,
          .channels = layout.inner * (complex ? 2 : 1),
          .complex = complex,
          .boundary = op.boundary,
          .constant = op.constant,
          .up = Divisor(op.up),
          .down = op.down,
          .first_phase = halo.rate.phase,
          .first_newest = halo.origin + halo.taps - 1,
          .depth = static_cast<int>(halo.taps),
          .long_phases = static_cast<int>(operands[1].spec.count() - (halo.taps - 1) * op.up)};
}

Cost Polyphase::cost(int64_t least_outputs) const {
  return Cost::Arithmetic(
      2.0 * depth * static_cast<double>(std::max(groups * outputs * channels, least_outputs)));
}

}  // namespace gpulane
