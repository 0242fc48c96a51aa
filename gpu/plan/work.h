#pragma once

#include "gpu/plan/plan.h"

namespace gpulane {

// Roughly how long a kernel takes by this method, in multiply-adds. A pass over a byte of memory
// counts as 8, which is how the two compare on a GPU.
double EstimateWork(const Plan& plan, const Plan::Kernel& kernel, const Method& method);

}  // namespace gpulane
