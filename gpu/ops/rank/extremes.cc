#include "gpu/ops/rank/extremes.h"

#include <algorithm>

namespace gpulane {
namespace {

std::vector<ExtremeStep> StepsOfBox(const Tiling& tiling) {
  std::vector<ExtremeStep> steps;
  for (int axis = tiling.window().rank - 1; axis > 0; --axis) {
    const auto taps = static_cast<int>(tiling.window().axes[axis].taps);
    for (int covered = 1; covered < taps; covered *= 2)
      steps.push_back({std::min(covered, taps - covered) * tiling.step(axis), true});
  }
  // The last is needed only at the outputs' places.
  if (!steps.empty()) steps.back().doubles = false;
  steps.push_back({0, false});
  return steps;
}

}  // namespace

std::vector<ExtremeStep> ExtremeSteps(const Ranking& ranking, const Tiling& tiling) {
  if (ranking.box()) return StepsOfBox(tiling);
  int axis = tiling.window().rank - 1;
  while (tiling.window().axes[axis].taps == 1) --axis;
  const int step = tiling.step(axis);
  std::vector<WindowRun> runs = ranking.Runs(tiling, axis);
  std::ranges::sort(runs, {}, &WindowRun::length);
  std::vector<ExtremeStep> steps;
  int covered = 1;
  for (const auto [place, length] : runs) {
    for (; 2 * covered < length; covered *= 2) steps.push_back({covered * step, true});
    steps.push_back({place, false});
    if (length > covered) steps.push_back({place + (length - covered) * step, false});
  }
  return steps;
}

Cost CostOfSteps(const std::vector<ExtremeStep>& steps, const Tiling& tiling) {
  const double elements = static_cast<double>(tiling.count()) * tiling.size();
  return Cost::Arithmetic(4 * elements * static_cast<double>(steps.size()));
}

std::vector<Ranking> ExtremePasses(const Ranking& ranking, int64_t max_span) {
  int64_t span = 0;
  for (const SlidingAxis& along : ranking.sliding) span += along.taps - 1;
  if (!ranking.box() || span <= max_span) return {ranking};
  return ranking.AxisByAxis();
}

}  // namespace gpulane
