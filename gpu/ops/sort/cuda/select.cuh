#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/stages.h"

namespace gpulane {

// Whether finding the first `kept` of each line is quicker than sorting everything.
bool SelectionPays(AxisLayout layout, int64_t kept);

// For such rows. It finds their first elements without sorting, and then sorts only those.
absl::Status SortSelected(Stages<CudaContext>& stages, const Sort& op, const KernelArgs& args);

}  // namespace gpulane
