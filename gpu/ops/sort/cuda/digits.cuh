#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/stages.h"

namespace gpulane {

// Any sort of rows, each by itself.
absl::Status SortRowsByDigits(Stages<CudaContext>& stages, const Sort& op, const KernelArgs& args);

}  // namespace gpulane
