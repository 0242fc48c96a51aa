#include "server/codec/steps/groups_codec.h"

#include <array>
#include <cmath>
#include <utility>

#include "base/status_macros.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/generate/generate.h"
#include "gpu/ops/groups/groups.h"
#include "gpu/ops/histogram/histogram.h"
#include "gpu/ops/move/move.h"
#include "gpu/ops/scan/scan.h"
#include "gpu/ops/scatter/scatter.h"
#include "gpu/ops/search/search.h"
#include "gpu/ops/segment/segment.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/transform/transform.h"
#include "gpu/ops/unique/distinct.h"
#include "gpu/ops/unique/runs.h"
#include "server/codec/enum_codec.h"
#include "server/codec/steps/totals_codec.h"

namespace gpulane::server {
namespace {

constexpr std::array kReductionsByKey = {
    std::pair(v1::REDUCTION_SUM, Reduce::Kind::kSum),
    std::pair(v1::REDUCTION_MIN, Reduce::Kind::kMin),
    std::pair(v1::REDUCTION_MAX, Reduce::Kind::kMax),
    std::pair(v1::REDUCTION_MEAN, Reduce::Kind::kMean),
    std::pair(v1::REDUCTION_VAR, Reduce::Kind::kVar),
    std::pair(v1::REDUCTION_STD, Reduce::Kind::kStd),
    std::pair(v1::REDUCTION_COUNT, Reduce::Kind::kSum),
};

constexpr int64_t kDefaultBins = 10;

// 0, 1, 2 and so on, in the shape of `like`.
ValueId Positions(StepBuilder& step, ValueId like) {
  return step.Help(Generate{.dtype = DType::kInt64, .step = 1}, {like});
}

// The least or the greatest element, or any number if there is none.
ValueId EndOf(StepBuilder& step, ValueId input, Reduce::Kind kind) {
  const Operand data = step.OperandOf(input);
  if (!data.bounded && data.spec.count() > 0) return step.Help(Reduce{kind}, {input});
  // A Reduce would refuse it if it is empty.
  const ValueId count =
      step.Help(Reduce{Reduce::Kind::kCountNonzero}, {CountedElements(step, input, false)});
  return step.Help(ReduceSegments{{kind}},
                   {step.Help(Move{{moves::Reshape{{-1}}}}, {input}), count});
}

absl::StatusOr<ValueId> EdgesOf(const v1::Histogram& message, StepBuilder& step, ValueId input) {
  if (message.has_edges()) {
    if (message.has_bins() || message.has_low() || message.has_high())
      return InvalidArgument("edges excludes bins, low and high");
    const ValueId given = step.FieldLikeInput("edges", message.edges());
    // A result can be stored, and an input cannot.
    return step.Help(CastTo(step.SpecOf(given).dtype), {given});
  }
  const int64_t bins = message.has_bins() ? message.bins() : kDefaultBins;
  if (bins < 1 || bins > kMaxBins)
    return InvalidArgument("bins is ", bins, " but must be from 1 to 2^30");
  if (message.has_low() != message.has_high()) return InvalidArgument("low and high go together");
  const double low = message.low();
  const double high = message.high();
  if (!(std::isfinite(low) && std::isfinite(high) && low <= high))
    return InvalidArgument("the range is ", low, " to ", high, " but must be finite and ascend");

  const ArraySpec spec = step.SpecOf(input);
  const EvenEdges op{
      bins, WidenedType(spec.dtype) == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64};
  if (message.has_low()) return step.Help(op, {step.Number(low), step.Number(high)});
  return step.Help(
      op, {EndOf(step, input, Reduce::Kind::kMin), EndOf(step, input, Reduce::Kind::kMax), input});
}

struct Ordering {
  ValueId sorted;
  // The indices, if they were asked for.
  ValueId order;
};

Ordering Sorted(StepBuilder& step, ValueId input, bool indices) {
  const ValueId sorted = step.Do(Sort{.axis = std::nullopt, .indices = indices}, {input});
  return {sorted, step.Result(indices ? 1 : 0)};
}

// By the real part, and then by the imaginary one. Those with a NaN come last, in their first
// order.
Ordering SortedByParts(StepBuilder& step, ValueId input) {
  const ValueId nan = step.Help(Transform{"isnan"}, {input});
  const auto part = [&](Function which) {
    const ValueId key = step.Help(Transform{"where"},
                                  {nan, step.Number(NAN), step.Help(Transform{which}, {input})});
    return step.Help(CastTo(RealFor(step.SpecOf(input).dtype)), {key});
  };
  const ValueId real = part("real");
  const ValueId first =
      step.Do(Sort{.axis = std::nullopt, .sorted = false, .indices = true}, {part("imag"), real});
  const ValueId order =
      step.Do(Sort{.axis = std::nullopt, .sorted = false}, {step.Result(1), first});
  return {step.Help(Gather(), {input, order}), order};
}

}  // namespace

absl::Status Decode(const v1::Unique& message, StepBuilder& step) {
  const bool ordered = message.indices() || message.inverse();
  const ValueId input = step.Input();
  const DType dtype = step.SpecOf(input).dtype;
  if (!ordered && Distinct::Takes(dtype, message.distinct_nans())) {
    step.Do(Distinct{message.counts()}, {input});
    return absl::OkStatus();
  }
  const auto [sorted, order] =
      IsComplex(dtype) ? SortedByParts(step, input) : Sorted(step, input, ordered);
  if (!ordered) {
    step.Do(Runs{message.counts(), message.distinct_nans()}, {sorted});
    return absl::OkStatus();
  }
  std::vector<Plan::Port> results = {
      {"values", step.Do(Runs{true, message.distinct_nans()}, {sorted})}};
  const ValueId counts = step.Result(1);
  if (message.counts()) results.push_back({"counts", counts});
  const ValueId starts = step.Help(Scan{.exclusive = true}, {counts});
  if (message.indices()) results.push_back({"indices", step.Help(Gather(), {order, starts})});
  if (message.inverse()) {
    const ValueId ends = step.Help(Transform{"add"}, {starts, counts});
    const ValueId runs = step.Help(Search{.right = true}, {ends, Positions(step, order)});
    results.push_back({"inverse", step.Help(Scatter(), {Positions(step, input), order, runs})});
  }
  step.Return(std::move(results));
  return absl::OkStatus();
}

absl::Status Decode(const v1::ReduceByKey& message, StepBuilder& step) {
  if (!message.has_keys()) return InvalidArgument("reduce_by_key.keys is required");
  if (message.op() == v1::REDUCTION_UNSPECIFIED)
    return InvalidArgument("reduce_by_key.op is required, such as REDUCTION_SUM");
  Reduce reduction{.skip_nan = message.skip_nan(), .ddof = message.ddof()};
  ASSIGN_OR_RETURN(reduction.kind,
                   DecodeEnum("op", message.op(), kReductionsByKey, reduction.kind));

  ValueId values = step.Input();
  const ValueId keys = step.Field("keys", message.keys());
  if (message.op() == v1::REDUCTION_COUNT)
    values = CountedElements(step, values, message.skip_nan());
  step.Do(ReduceGroups{reduction}, {values, keys});
  return absl::OkStatus();
}

absl::Status Decode(const v1::Histogram& message, StepBuilder& step) {
  const ValueId input = step.Input();
  RETURN_IF_ERROR(CheckOrdered("input", step.OperandOf(input)));
  ASSIGN_OR_RETURN(const ValueId edges, EdgesOf(message, step, input));
  ValueId counts = 0;
  if (message.has_weights()) {
    const ValueId weights = step.Field("weights", message.weights());
    const ValueId labels = step.Do(Histogram{.labels = true}, {input, edges});
    counts = step.Do(SumInBins(), {weights, labels, edges});
  } else {
    counts = step.Do(Histogram(), {input, edges});
  }
  step.Return({{"counts", counts}, {"edges", edges}});
  return absl::OkStatus();
}

}  // namespace gpulane::server
