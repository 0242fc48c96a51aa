#pragma once

#include <vector>

#include "gpu/plan/plan.h"

namespace gpulane {

// The plan's kernels, with a ConvolvePass for each convolution that can take in the elementwise
// kernel before it or after it. `last_reader` has, for each value, the last kernel that reads it.
std::vector<Plan::Kernel> FuseAroundConvolutions(const Plan& plan,
                                                 const std::vector<int>& last_reader);

}  // namespace gpulane
