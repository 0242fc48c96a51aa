#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/stages.h"

namespace gpulane {

// Any sort of keys that are one line.
absl::Status SortOneLine(Stages<CudaContext>& stages, const Sort& op, const KernelArgs& args);

}  // namespace gpulane
