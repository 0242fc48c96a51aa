// What a sliding window means for cutting an operation into launches, and for a flow.
#pragma once

#include <functional>

#include "gpu/ops/contract.h"
#include "gpu/ops/window/boundary.h"

namespace gpulane {

// A window along the first axis that it slides along: output r reads `taps` rows of the extended
// input, from `origin` + rate.Advance(r).
struct Halo {
  int64_t length;
  int64_t outputs;
  int64_t taps;
  int64_t origin;
  Boundary boundary;
  Rate rate;

  // For an input that has `groups` of those, one after another.
  Cut ToCut(int64_t groups) const;

  // Where that axis is the one that flows. The arguments are as FlowByWindow's. Without
  // `outputs_of`, a further row of the input gives a further output.
  absl::StatusOr<FlowRule> ToFlowRule(std::function<Op(Excerpt)> excerpt,
                                      std::function<int64_t(int64_t)> outputs_of = nullptr) const;

  // The same window, for some outputs of another input.
  Halo For(const std::optional<Excerpt>& excerpt) const {
    if (!excerpt) return *this;
    return {length,          excerpt->outputs, taps,
            excerpt->origin, boundary,         {rate.up, rate.down, excerpt->phase}};
  }
};

// For `excerpt`: makes copies of an operation that has a member of that name.
template <typename T>
auto ExcerptsOf(T op) {
  return [op = std::move(op)](Excerpt rows) {
    T part = op;
    part.excerpt = rows;
    return part;
  };
}

}  // namespace gpulane
