#pragma once

#include "gpu/plan/plan.h"

namespace gpulane {

// Makes a plan from PlanBuilder::BuildUnfused() ready to run. It merges neighbouring elementwise
// kernels of one shape, as many as one pass can hold. What only they read is then never written to
// memory, and single numbers become part of the program. Then it merges those with the reductions
// among them. Last, it marks the values that are used.
void Fuse(Plan& plan);

}  // namespace gpulane
