#pragma once

#include <vector>

#include "gpu/plan/plan.h"

namespace gpulane {

// The plan's kernels, with each run of elementwise ones and reductions that one pass can do made
// into one. `last_reader` has for each value the last kernel that reads it.
std::vector<Plan::Kernel> FuseAroundReductions(const Plan& plan,
                                               const std::vector<int>& last_reader);

// The same, for only those passes that are a Normalization. Their kernels are several times as
// quick, so they are worth a pass of its own for the steps around them.
std::vector<Plan::Kernel> FuseNormalizations(const Plan& plan, const std::vector<int>& last_reader);

}  // namespace gpulane
