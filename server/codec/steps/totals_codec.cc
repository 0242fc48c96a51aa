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

// An array, and the axes along which it is reduced.
struct Lines {
  ValueId value;
  // Once they are made into one. With none, all elements are one line.
  std::optional<int> axis;
  // Of the input, from 0.
  std::vector<int> reduced;
  int rank;
};

absl::StatusOr<Lines> FindLines(StepBuilder& step, std::optional<int> axis,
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
  return Lines{input, std::nullopt, reduced, spec.rank()};
}

// Makes their axes into one.
void Merge(StepBuilder& step, Lines& lines) {
  if (std::ssize(lines.reduced) == lines.rank) return;
  lines.axis = lines.reduced[0];
  if (lines.reduced.size() == 1) return;
  const MergedAxes merged = MergeAxes(lines.rank, lines.reduced);
  lines.value = step.Help(merged.merge, {lines.value});
  lines.axis = merged.axis;
}

ValueId QuantilesOf(StepBuilder& step, const Lines& lines, ValueId fractions, Rule rule,
                    bool skip_nan) {
  Quantiles op{rule, lines.axis, skip_nan};
  if (step.SpecOf(fractions).count() <= Quantiles::kMostWorthSelecting)
    return step.Do(op, {lines.value, fractions});
  op.sorted = true;
  return step.Help(op, {step.Do(Sort{.axis = lines.axis}, {lines.value}), fractions});
}

absl::Status DecodeMedian(const v1::Reduce& message, StepBuilder& step, Lines lines) {
  Merge(step, lines);
  if (message.ddof() != 0) return InvalidArgument("ddof applies to var and std alone");
  if (message.has_other()) return InvalidArgument("other is for dot alone");
  const ValueId median =
      QuantilesOf(step, lines, step.Number(0.5), Rule::kMedian, message.skip_nan());
  if (message.keep_dims()) step.Help(RestoreAxes(lines.rank, lines.reduced), {median});
  return absl::OkStatus();
}

bool IsExtreme(Reduce::Kind kind) {
  return kind == Reduce::Kind::kMin || kind == Reduce::Kind::kMax;
}

// Axes that are not neighbours would have to be transposed to be made into one. Most reductions can
// take them in turn instead, which pays if the first leaves less than such a copy would.
bool GoesInTurn(const Reduce& op, const ArraySpec& input, const std::vector<int>& axes) {
  if (axes.empty()) return false;
  const auto [first, last] = std::ranges::minmax(axes);
  if (last - first < std::ssize(axes)) return false;
  // A sum of wider integers could wrap.
  const bool divides_sum = op.kind == Reduce::Kind::kMean && !op.skip_nan &&
                           (IsFloat(input.dtype) || SizeOf(input.dtype) < 4);
  const bool adds =
      op.kind == Reduce::Kind::kSum || op.kind == Reduce::Kind::kCountNonzero || divides_sum;
  return IsExtreme(op.kind) ||
         (adds && input.shape[last] * SizeOf(input.dtype) >= SizeOf(DoubleFor(input.dtype)));
}

// From the last axis, so that of equal extremes the first still wins. Floats are rounded only once.
absl::StatusOr<ValueId> ReduceInTurn(StepBuilder& step, Reduce op, ValueId value,
                                     std::vector<int> axes) {
  const ArraySpec input = step.SpecOf(value);
  std::ranges::sort(axes, std::greater());
  op.axis = axes.front();
  ASSIGN_OR_RETURN(const Signature signature, op.Describe({{Operand{input}}}));
  const bool mean = op.kind == Reduce::Kind::kMean;
  if (mean) op.kind = Reduce::Kind::kSum;
  op.unrounded = op.kind == Reduce::Kind::kSum;
  value = step.Do(op, {value});

  // A NaN in a partial sum stands for infinities of both signs, and is not to be skipped.
  Reduce later{.kind = IsExtreme(op.kind) ? op.kind : Reduce::Kind::kSum,
               .keep_dims = op.keep_dims,
               .skip_nan = op.skip_nan && IsExtreme(op.kind)};
  // The last reduction takes the mean, because the length of an array's first axis may be unknown.
  double summed = 1;
  for (size_t i = 1; i < axes.size(); ++i) {
    summed *= static_cast<double>(input.shape[axes[i - 1]]);
    later.axis = axes[i];
    if (mean && i + 1 == axes.size()) later.kind = Reduce::Kind::kMean;
    value = step.Help(later, {value});
  }
  if (mean) value = step.Help(Transform{"divide"}, {value, step.Number(summed)});
  const DType dtype = signature.results[0].spec.dtype;
  return step.SpecOf(value).dtype == dtype ? value : step.Help(CastTo(dtype), {value});
}

// Does `op`, which has no axis yet, along the lines.
absl::StatusOr<ValueId> ReduceLines(const v1::Reduce& message, StepBuilder& step, Reduce op,
                                    Lines lines) {
  RETURN_IF_ERROR(step.status());
  if (!message.has_other() && GoesInTurn(op, step.SpecOf(lines.value), lines.reduced))
    return ReduceInTurn(step, op, lines.value, lines.reduced);
  Merge(step, lines);
  const bool merged = lines.axis && lines.reduced.size() > 1;
  if (merged && message.has_other()) return InvalidArgument("dot takes one axis, or all of them");
  op.axis = lines.axis;
  op.keep_dims &= !merged;
  std::vector<ValueId> operands = {lines.value};
  if (message.has_other()) operands.push_back(step.Field("other", message.other()));
  const ValueId result = step.Do(op, operands);
  return merged && message.keep_dims() ? step.Help(RestoreAxes(lines.rank, lines.reduced), {result})
                                       : result;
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
  ASSIGN_OR_RETURN(Lines lines, FindLines(step, AxisOf(message), message.axes()));
  if (how == v1::REDUCTION_MEDIAN) return DecodeMedian(message, step, std::move(lines));
  Reduce op{
      .keep_dims = message.keep_dims(), .skip_nan = message.skip_nan(), .ddof = message.ddof()};
  ASSIGN_OR_RETURN(op.kind, DecodeEnum("op", how, kReductions, op.kind));

  if (how == v1::REDUCTION_ALL) lines.value = step.Help(Transform{"logical_not"}, {lines.value});
  if (how == v1::REDUCTION_COUNT) lines.value = CountedElements(step, lines.value, op.skip_nan);
  ASSIGN_OR_RETURN(const ValueId result, ReduceLines(message, step, op, std::move(lines)));
  if (how == v1::REDUCTION_ALL) step.Help(Transform{"logical_not"}, {result});
  if (how == v1::REDUCTION_ANY) step.Help(CastTo(DType::kBool), {result});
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
  ASSIGN_OR_RETURN(Lines lines, FindLines(step, std::nullopt, message.axes()));
  Merge(step, lines);
  const ValueId wanted =
      message.has_quantile() ? step.Number(message.quantile()) : step.Numbers(fractions);
  const ValueId result = QuantilesOf(step, lines, wanted, rule, message.skip_nan());
  if (message.keep_dims())
    step.Help(RestoreAxes(lines.rank, lines.reduced, /*leading=*/message.has_quantile() ? 0 : 1),
              {result});
  return absl::OkStatus();
}

}  // namespace gpulane::server
