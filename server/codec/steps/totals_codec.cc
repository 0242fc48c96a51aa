#include "server/codec/steps/totals_codec.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/status_macros.h"
#include "gpu/ops/move/move.h"
#include "gpu/ops/quantile/quantile.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/transform/transform.h"
#include "server/codec/enum_codec.h"

namespace gpulane::server {
namespace {

using Rule = Quantiles::Rule;

constexpr int kMaxQuantiles = PlanBuilder::kMaxConstantBytes / sizeof(double);

constexpr std::array kReductions = {
    std::pair(v1::REDUCTION_SUM, Reduce::Kind::kSum),
    std::pair(v1::REDUCTION_PROD, Reduce::Kind::kProd),
    std::pair(v1::REDUCTION_MIN, Reduce::Kind::kMin),
    std::pair(v1::REDUCTION_MAX, Reduce::Kind::kMax),
    std::pair(v1::REDUCTION_MEAN, Reduce::Kind::kMean),
    std::pair(v1::REDUCTION_VAR, Reduce::Kind::kVar),
    std::pair(v1::REDUCTION_STD, Reduce::Kind::kStd),
    std::pair(v1::REDUCTION_ARGMIN, Reduce::Kind::kArgmin),
    std::pair(v1::REDUCTION_ARGMAX, Reduce::Kind::kArgmax),
    std::pair(v1::REDUCTION_COUNT_NONZERO, Reduce::Kind::kCountNonzero),
    std::pair(v1::REDUCTION_DOT, Reduce::Kind::kDot),
    // These count something else than the input.
    std::pair(v1::REDUCTION_ANY, Reduce::Kind::kCountNonzero),
    std::pair(v1::REDUCTION_ALL, Reduce::Kind::kCountNonzero),
    std::pair(v1::REDUCTION_COUNT, Reduce::Kind::kCountNonzero),
};

constexpr std::array kRules = {
    std::pair(v1::INTERPOLATION_LINEAR, Rule::kLinear),
    std::pair(v1::INTERPOLATION_LOWER, Rule::kLower),
    std::pair(v1::INTERPOLATION_HIGHER, Rule::kHigher),
    std::pair(v1::INTERPOLATION_NEAREST, Rule::kNearest),
    std::pair(v1::INTERPOLATION_MIDPOINT, Rule::kMidpoint),
};

// The step's input, with the axes to reduce made into one.
struct Lines {
  ValueId value;
  // With none, all elements are one line.
  std::optional<int> axis;
  // Of the input, from 0.
  std::vector<int> reduced;
  int rank;
};

absl::StatusOr<Lines> LinesOf(StepBuilder& step, std::optional<int> axis,
                              const google::protobuf::RepeatedField<int>& axes) {
  const ValueId input = step.Input();
  RETURN_IF_ERROR(step.status());
  const ArraySpec spec = step.SpecOf(input);
  if (axis) {
    if (!axes.empty()) return InvalidArgument("axis and axes exclude each other");
    ASSIGN_OR_RETURN(const int along, spec.Axis(*axis));
    return Lines{input, along, {along}, spec.rank()};
  }
  ASSIGN_OR_RETURN(const std::vector<int> reduced, spec.Axes({axes.begin(), axes.end()}));
  if (std::ssize(reduced) == spec.rank()) return Lines{input, std::nullopt, reduced, spec.rank()};
  if (reduced.size() == 1) return Lines{input, reduced[0], reduced, spec.rank()};
  const MergedAxes merged = MergeAxes(spec.rank(), reduced);
  return Lines{step.Help(merged.merge, {input}), merged.axis, reduced, spec.rank()};
}

ValueId QuantilesOf(StepBuilder& step, const Lines& lines, ValueId fractions, Rule rule,
                    bool skip_nan) {
  Quantiles op{rule, lines.axis, skip_nan};
  if (step.SpecOf(fractions).count() <= Quantiles::kMostWorthSelecting)
    return step.Do(op, {lines.value, fractions});
  op.sorted = true;
  return step.Help(op, {step.Do(Sort{.axis = lines.axis}, {lines.value}), fractions});
}

absl::Status DecodeMedian(const v1::Reduce& message, StepBuilder& step, const Lines& lines) {
  if (message.ddof() != 0) return InvalidArgument("ddof applies to var and std alone");
  if (message.has_other()) return InvalidArgument("other is for dot alone");
  const ValueId median =
      QuantilesOf(step, lines, step.Number(0.5), Rule::kMedian, message.skip_nan());
  if (message.keep_dims()) step.Help(RestoreAxes(lines.rank, lines.reduced), {median});
  return absl::OkStatus();
}

// Axes that are not neighbours would have to be transposed to be made into one. An extreme can take
// them in turn instead, from the last, so that of equal elements the first still wins. Tells
// whether it did.
absl::StatusOr<bool> DecodeExtremeInTurn(const v1::Reduce& message, StepBuilder& step) {
  const bool extreme = message.op() == v1::REDUCTION_MIN || message.op() == v1::REDUCTION_MAX;
  if (!extreme || message.axes_size() < 2 || AxisOf(message) || message.has_other()) return false;
  ValueId value = step.Input();
  RETURN_IF_ERROR(step.status());
  ASSIGN_OR_RETURN(std::vector<int> axes,
                   step.SpecOf(value).Axes({message.axes().begin(), message.axes().end()}));
  std::ranges::sort(axes, std::greater());
  if (axes.front() - axes.back() < std::ssize(axes)) return false;
  Reduce op{
      .keep_dims = message.keep_dims(), .skip_nan = message.skip_nan(), .ddof = message.ddof()};
  ASSIGN_OR_RETURN(op.kind, DecodeEnum("op", message.op(), kReductions, op.kind));
  for (const int axis : axes) {
    op.axis = axis;
    value = axis == axes.front() ? step.Do(op, {value}) : step.Help(op, {value});
  }
  return true;
}

}  // namespace

ValueId CountedElements(StepBuilder& step, ValueId value, bool skip_nan) {
  return skip_nan ? step.Help(Transform{"equal"}, {value, value})
                  : step.Help(Transform{"logical_or"}, {value, step.Number(1)});
}

absl::Status Decode(const v1::Reduce& message, StepBuilder& step) {
  const v1::Reduction how = message.op();
  if (how == v1::REDUCTION_UNSPECIFIED)
    return InvalidArgument("reduce.op is required, such as REDUCTION_SUM");
  ASSIGN_OR_RETURN(const bool in_turn, DecodeExtremeInTurn(message, step));
  if (in_turn) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Lines lines, LinesOf(step, AxisOf(message), message.axes()));
  if (how == v1::REDUCTION_MEDIAN) return DecodeMedian(message, step, lines);
  const bool merged = lines.axis && lines.reduced.size() > 1;
  if (merged && message.has_other()) return InvalidArgument("dot takes one axis, or all of them");
  Reduce op{.axis = lines.axis,
            .keep_dims = message.keep_dims() && !merged,
            .skip_nan = message.skip_nan(),
            .ddof = message.ddof()};
  ASSIGN_OR_RETURN(op.kind, DecodeEnum("op", how, kReductions, op.kind));

  std::vector<ValueId> operands = {lines.value};
  if (how == v1::REDUCTION_ALL) operands = {step.Help(Transform{"logical_not"}, operands)};
  if (how == v1::REDUCTION_COUNT) operands = {CountedElements(step, lines.value, op.skip_nan)};
  if (message.has_other()) operands.push_back(step.Field("other", message.other()));
  ValueId result = step.Do(op, operands);
  if (how == v1::REDUCTION_ALL) result = step.Help(Transform{"logical_not"}, {result});
  if (how == v1::REDUCTION_ANY) result = step.Help(CastTo(DType::kBool), {result});
  if (merged && message.keep_dims()) step.Help(RestoreAxes(lines.rank, lines.reduced), {result});
  return absl::OkStatus();
}

absl::Status Decode(const v1::Quantile& message, StepBuilder& step) {
  const auto& fractions = message.quantiles();
  if (fractions.size() > kMaxQuantiles)
    return InvalidArgument("quantiles has ", fractions.size(), " entries but may have ",
                           kMaxQuantiles);
  if (message.has_quantile() == !fractions.empty())
    return InvalidArgument("quantile needs one of quantile and quantiles");
  for (const double fraction : message.has_quantile()
                                   ? std::vector{message.quantile()}
                                   : std::vector(fractions.begin(), fractions.end())) {
    if (!(fraction >= 0 && fraction <= 1))
      return InvalidArgument("a quantile is ", fraction, " but must be from 0 to 1");
  }
  ASSIGN_OR_RETURN(const Rule rule, DecodeEnum("method", message.method(), kRules, Rule::kLinear));
  ASSIGN_OR_RETURN(const Lines lines, LinesOf(step, std::nullopt, message.axes()));
  const ValueId wanted =
      message.has_quantile() ? step.Number(message.quantile()) : step.Numbers(fractions);
  const ValueId result = QuantilesOf(step, lines, wanted, rule, message.skip_nan());
  if (message.keep_dims())
    step.Help(RestoreAxes(lines.rank, lines.reduced, /*leading=*/message.has_quantile() ? 0 : 1),
              {result});
  return absl::OkStatus();
}

}  // namespace gpulane::server
