// What a sliding window means for cutting an operation into launches, and for a flow.
#pragma once

#include <functional>

#include "gpu/ops/contract.h"
#include "gpu/ops/window/boundary.h"

namespace gpulane {

// A window along the first axis that it slides along: output r reads `taps` rows of the extended
// input, from r + `origin`.
struct Halo {
  int64_t length;
  int64_t outputs;
  int64_t taps;
  int64_t origin;
  Boundary boundary;

  // For an input that has `groups` of those, one after another.
  Cut ToCut(int64_t groups) const;

  // Where that axis is the one that flows. `excerpt` is as FlowByWindow's.
  absl::StatusOr<FlowRule> ToFlowRule(std::function<Op(Excerpt)> excerpt) const;
};

}  // namespace gpulane
