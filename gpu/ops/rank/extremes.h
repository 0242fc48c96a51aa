// Finds the greatest key of each window in a tile by doubling. After n steps that each combine two
// elements, one stands for 2^n, and two of those cover any run that is less than twice as long.
#pragma once

#include <vector>

#include "gpu/ops/rank/ranking.h"

namespace gpulane {

struct ExtremeStep {
  int distance;
  // Each element of the tile becomes the greater of itself and the one at that distance. Otherwise
  // each output takes in the element at that distance from its place.
  bool doubles;
};

std::vector<ExtremeStep> ExtremeSteps(const Ranking& ranking, const Tiling& tiling);

Cost CostOfSteps(const std::vector<ExtremeStep>& steps, const Tiling& tiling);

// The passes over the array. Because of its halo, a box is worth doing in one only if the spans of
// its axes add up to `max_span` at most.
std::vector<Ranking> ExtremePasses(const Ranking& ranking, int64_t max_span);

// Calls run(pass, input, output), which gives a Status, so that the last writes the result. `spare`
// is as large as that.
template <typename Run>
absl::Status ForEachPass(const std::vector<Ranking>& passes, const KernelArgs& args, void* spare,
                         Run run) {
  const void* input = args.operands[0].data;
  for (size_t i = 0; i < passes.size(); ++i) {
    void* const output = (passes.size() - i) % 2 == 1 ? args.results[0].data : spare;
    if (absl::Status status = run(passes[i], input, output); !status.ok()) return status;
    input = output;
  }
  return absl::OkStatus();
}

}  // namespace gpulane
