#include "gpu/ops/groups/groups.h"

#include "base/status_macros.h"
#include "gpu/ops/carry/carry.h"
#include "gpu/ops/monoids.h"
#include "gpu/ops/reduce/running.h"
#include "gpu/ops/segment/segment.h"
#include "gpu/ops/unique/runs.h"

namespace gpulane {
namespace {

class RunningWeights final : public RunningReduction {
 public:
  explicit RunningWeights(DType weights) : weights_(weights), sum_(IsInexact(weights)) {}

  void Add(BlockBuilder& block, std::vector<ValueId> operands, Range) override {
    if (IsInexact(weights_)) operands[0] = block.Cast(operands[0], DoubleFor(weights_));
    sum_.Add(block, block.Do(SumInBins(), std::move(operands)));
  }

  std::optional<ValueId> Finish(BlockBuilder& block) override { return sum_.Value(block); }

 private:
  const DType weights_;
  RunningSum sum_;
};

}  // namespace

absl::StatusOr<Signature> ReduceGroups::Describe(Operands operands) const {
  const ArraySpec& values = operands[0].spec;
  const ArraySpec& keys = operands[1].spec;
  RETURN_IF_ERROR(CheckOrdered("keys", operands[1]));
  const bool rows = KeysAreForRows(values, keys);
  Operand keyed = operands[0];
  if (rows) keyed.spec.shape.resize(1);
  if (!CheckSameShape("keys", operands[1], keyed).ok()) {
    return InvalidArgument("keys is ", keys.ToString(),
                           " but needs one for each element or each row of the input, ",
                           values.ToString());
  }
  const int64_t most = MostRuns(keys, /*distinct_nans=*/false);
  const Operand ordered{.spec = rows ? values : ArraySpec{values.dtype, {values.count()}}};
  ASSIGN_OR_RETURN(const Signature totals, ReduceSegments{reduction}.Describe(
                                               {{ordered, {.spec = {DType::kInt64, {most}}}}}));
  return Signature{.operand_types = {values.dtype, keys.dtype},
                   .results = {{"keys", {keys.dtype, {most}}}, totals.results[0]},
                   .counted = true};
}

AxisMap ReduceGroups::MapAxes(Operands operands, int result) const {
  if (result == 0) return {.values = {1}};
  const ArraySpec& values = operands[0].spec;
  if (!KeysAreForRows(values, operands[1].spec)) return {.values = {0}};
  return AxisMap::Reordering(0, values.rank(), 0);
}

absl::StatusOr<FlowRule> ReduceGroups::Flow(Operands) const { return NeedsAllRows(); }

absl::StatusOr<Signature> SumInBins::Describe(Operands operands) const {
  RETURN_IF_ERROR(CheckSameShape("weights", operands[0], operands[1]));
  const DType weights = operands[0].spec.dtype;
  const ArraySpec& edges = operands[2].spec;
  return Signature{.operand_types = {weights, DType::kUint32, edges.dtype},
                   .results = {{"counts", {TotalType(weights), {edges.count() - 1}}}}};
}

AxisMap SumInBins::MapAxes(Operands, int) const { return {.values = {0}}; }

absl::StatusOr<FlowRule> SumInBins::Flow(Operands operands) const {
  RETURN_IF_ERROR(CheckAllFlow(operands.first(2)));
  return FlowIntoTotal{
      [weights = operands[0].spec.dtype] { return std::make_unique<RunningWeights>(weights); }};
}

}  // namespace gpulane
