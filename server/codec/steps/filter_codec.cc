#include "server/codec/steps/filter_codec.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/status_macros.h"
#include "gpu/ops/concatenate/concatenate.h"
#include "gpu/ops/iir/iir.h"
#include "gpu/ops/move/move.h"
#include "gpu/ops/rank/rank_filter.h"
#include "gpu/ops/resample/resample.h"
#include "gpu/ops/transform/transform.h"
#include "server/codec/enum_codec.h"

namespace gpulane::server {
namespace {

constexpr std::array kRanks = {
    std::pair(v1::REDUCTION_MEDIAN, RankFilter::Kind::kMedian),
    std::pair(v1::REDUCTION_MIN, RankFilter::Kind::kMin),
    std::pair(v1::REDUCTION_MAX, RankFilter::Kind::kMax),
};

absl::StatusOr<Recursion> DecodeFilter(const v1::Iir& message) {
  if (message.sos().empty() == message.b().empty() || (message.b().empty() && !message.a().empty()))
    return InvalidArgument("iir needs either sos, or b and perhaps a");
  return message.b().empty() ? Recursion::OfSections(message.sos())
                             : Recursion::OfPolynomials(message.b(), message.a());
}

// What SciPy adds at each end: three times the filter's length.
int64_t PaddingFor(const Recursion& filter) {
  // Sections of the first order are shorter.
  int short_numerators = 0;
  int short_denominators = 0;
  for (int i = 0; filter.sections && i < filter.order / 2; ++i) {
    short_numerators += filter.coefficients[5 * i + 2] == 0 ? 1 : 0;
    short_denominators += filter.coefficients[5 * i + 4] == 0 ? 1 : 0;
  }
  return int64_t{3} * (filter.order + 1 - std::min(short_numerators, short_denominators));
}

// Extends the signal by point reflections, and filters it each way from the state that a constant
// signal would leave.
absl::Status AddZeroPhase(StepBuilder& step, Iir op) {
  const Operand input = step.OperandOf(step.Input());
  RETURN_IF_ERROR(step.status());
  ASSIGN_OR_RETURN(op.axis, input.spec.Axis(op.axis));
  const int64_t padding = PaddingFor(op.filter);
  if (input.bounded)
    return InvalidArgument("zero_phase needs a length that does not depend on the data");
  if (const int64_t length = input.spec.shape[op.axis]; length <= padding)
    return InvalidArgument("zero_phase needs more than ", padding,
                           " samples for this filter, but the input has ", length);
  const std::vector<double> steady = op.filter.SteadyState();
  if (!std::ranges::all_of(steady, [](double number) { return std::isfinite(number); }))
    return InvalidArgument("zero_phase needs a filter that settles, and this one has a pole at 1");

  const auto part = [&](ValueId value, moves::Slice::Span span) {
    return step.Help(SliceAlong(op.axis, span), {value});
  };
  const auto reflected = [&](ValueId signal, moves::Slice::Span end, moves::Slice::Span beside) {
    const ValueId point = part(signal, end);
    return step.Help(Transform{"subtract"},
                     {step.Help(Transform{"add"}, {point, point}), part(signal, beside)});
  };
  op.settled = true;
  const auto filtered = [&](ValueId signal) { return step.Do(op, {signal}); };
  const ValueId signal = step.As(step.Input(), FloatFor(input.spec.dtype));
  const ValueId extended =
      step.Help(Concatenate{op.axis}, {reflected(signal, {0, 1}, {padding, 0, -1}), signal,
                                       reflected(signal, {.start = -1}, {-2, -2 - padding, -1})});
  const ValueId backwards = filtered(part(filtered(extended), {.step = -1}));
  part(backwards, {-1 - padding, padding > 0 ? std::optional(padding - 1) : std::nullopt, -1});
  return step.status();
}

}  // namespace

absl::Status Decode(const v1::RankFilter& message, StepBuilder& step) {
  if (!message.has_rank() && message.op() == v1::REDUCTION_UNSPECIFIED)
    return InvalidArgument("rank_filter needs a rank, or an op such as REDUCTION_MEDIAN");
  RankFilter op{.rank = message.rank(),
                .sizes = {message.sizes().begin(), message.sizes().end()},
                .axes = {message.axes().begin(), message.axes().end()},
                .origins = {message.origins().begin(), message.origins().end()},
                .footprint = {message.footprint().begin(), message.footprint().end()},
                .constant = message.constant()};
  ASSIGN_OR_RETURN(op.kind,
                   DecodeEnum("rank_filter.op", message.op(), kRanks, RankFilter::Kind::kRank));
  ASSIGN_OR_RETURN(op.boundary, DecodeBoundary(message.boundary(), op.boundary));
  step.Do(op, {step.Input()});
  return step.status();
}

absl::Status Decode(const v1::Resample& message, StepBuilder& step) {
  if (!message.has_taps()) return InvalidArgument("resample.taps is required");
  Resample op{.up = message.has_up() ? message.up() : 1,
              .down = message.has_down() ? message.down() : 1,
              .axis = AxisOf(message).value_or(-1),
              .constant = message.constant()};
  ASSIGN_OR_RETURN(op.mode, DecodeMode(message.mode(), op.mode));
  ASSIGN_OR_RETURN(op.boundary, DecodeBoundary(message.boundary()));
  const ValueId taps = step.Field("taps", message.taps());
  const ValueId input = step.Input();
  if (!IsComplex(step.SpecOf(taps).dtype)) {
    step.Do(op, {input, taps});
    return step.status();
  }
  ASSIGN_OR_RETURN(const DType dtype, CommonType(step.OperandOf(input), step.OperandOf(taps)));
  const ValueId typed = step.Help(CastTo(dtype), {taps});
  const auto by = [&](Function part) {
    return step.Do(op, {input, step.Help(Transform{part}, {typed})});
  };
  const ValueId real = by("real");
  const ValueId turned = step.Help(Transform{"multiply"}, {by("imag"), step.ImaginaryUnit()});
  step.Help(Transform{"add"}, {real, turned});
  return step.status();
}

absl::Status Decode(const v1::Iir& message, StepBuilder& step) {
  Iir op{.axis = AxisOf(message).value_or(-1), .final_state = message.final_state()};
  ASSIGN_OR_RETURN(op.filter, DecodeFilter(message));
  if (message.zero_phase()) {
    if (message.has_state() || op.final_state)
      return InvalidArgument("zero_phase takes and gives no state");
    return AddZeroPhase(step, op);
  }
  std::vector<ValueId> operands = {step.Input()};
  if (message.has_state()) operands.push_back(step.Field("state", message.state()));
  step.Do(op, std::move(operands));
  return step.status();
}

}  // namespace gpulane::server
