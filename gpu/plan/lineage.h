// Follows the axes and the values of a request's inputs through its plan, by each operation's
// AxisMap.
#pragma once

#include <optional>
#include <vector>

#include "gpu/plan/plan.h"

namespace gpulane {

// Where one value comes from. Inputs are named by their position in Plan::named_inputs. Where
// several meet, the first of them counts.
struct Lineage {
  struct Axis {
    int input;
    int axis;
    // As AxisMap::Link's, in any step on the way.
    bool reordered = false;
    bool reduced = false;

    bool operator==(const Axis&) const = default;
  };

  // For each axis, nothing if a step made it.
  std::vector<std::optional<Axis>> axes;
  // Nothing for positions and counts.
  std::optional<int> values_from;
};

// One for each value of a plan that is not fused.
std::vector<Lineage> TraceLineage(const Plan& plan);

}  // namespace gpulane
