#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/sort/sort.h"

namespace gpulane {

// Whether whole lines of these keys fit a block of threads, and of columns enough of them.
bool SortsInBlock(const ArraySpec& keys, AxisLayout layout);

// Any sort of such lines, in one kernel with no scratch.
absl::Status SortInBlocks(const CudaContext& cuda, const Sort& op, const KernelArgs& args);

}  // namespace gpulane
