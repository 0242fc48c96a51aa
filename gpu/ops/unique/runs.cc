#include "gpu/ops/unique/runs.h"

namespace gpulane {

absl::StatusOr<Signature> Runs::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  const int64_t most = MostRuns(input, distinct_nans);
  Signature signature{.operand_types = {input.dtype},
                      .results = {{"values", {input.dtype, {most}}}},
                      .counted = true};
  if (counts) signature.results.push_back({"counts", {DType::kInt64, {most}}});
  return signature;
}

AxisMap Runs::MapAxes(Operands, int result) const {
  return result == 0 ? AxisMap{.values = {0}} : AxisMap();
}

absl::StatusOr<FlowRule> Runs::Flow(Operands) const { return NeedsAllRows(); }

}  // namespace gpulane
