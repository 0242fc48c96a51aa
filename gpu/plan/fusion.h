#pragma once

#include "gpu/plan/plan.h"

namespace gpulane {

// Merges neighbouring elementwise kernels of one shape, as many as one pass can hold. What only
// they read is then never written to memory, and single numbers become part of the program. The
// plan has its outputs, and each Elementwise in it is still one function.
void FuseElementwise(Plan& plan);

}  // namespace gpulane
