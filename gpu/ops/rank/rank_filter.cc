#include "gpu/ops/rank/rank_filter.h"

#include "base/status_macros.h"
#include "gpu/ops/op.h"
#include "gpu/ops/rank/ranking.h"

namespace gpulane {

absl::StatusOr<Signature> RankFilter::Describe(Operands operands) const {
  ASSIGN_OR_RETURN(const Ranking ranking, Ranking::Of(*this, operands[0].spec));
  return Signature{.operand_types = {ranking.input.dtype},
                   .results = {{"result", ranking.result()}},
                   .cut = ranking.window().cut()};
}

AxisMap RankFilter::MapAxes(Operands operands, int) const {
  return AxisMap::Like(0, operands[0].spec.rank());
}

absl::StatusOr<FlowRule> RankFilter::Flow(Operands operands) const {
  ASSIGN_OR_RETURN(const Ranking ranking, Ranking::Of(*this, operands[0].spec));
  const SlidingAxis& first = ranking.sliding.front();
  if (first.axis != 0 || first.taps == 1) return FlowByRow();
  return ranking.window().halo().ToFlowRule(ExcerptsOf(*this));
}

}  // namespace gpulane
