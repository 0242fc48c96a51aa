#include "gpu/ops/splice/splice.h"

#include <numeric>

namespace gpulane {

absl::StatusOr<Signature> Splice::Describe(Operands operands) const {
  const ArraySpec result{operands[0].spec.dtype, shape};
  bool fits = runs.size() == operands.size();
  int64_t count = 0;
  for (size_t i = 0; fits && i < runs.size(); ++i) {
    fits = operands[i].spec.dtype == result.dtype && runs[i].begin >= 0 && runs[i].size() >= 0 &&
           runs[i].end <= operands[i].spec.count();
    count += runs[i].size();
  }
  if (!fits || count != result.count())
    return absl::InternalError("a splice does not add up to " + result.ToString());
  return Signature{.operand_types = std::vector(operands.size(), result.dtype),
                   .results = {{"result", result}}};
}

AxisMap Splice::MapAxes(Operands operands, int) const {
  AxisMap map{.values = std::vector<int>(operands.size())};
  std::iota(map.values.begin(), map.values.end(), 0);
  return map;
}

absl::StatusOr<FlowRule> Splice::Flow(Operands) const { return NeedsAllRows(); }

}  // namespace gpulane
