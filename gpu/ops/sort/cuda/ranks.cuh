#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/sort/sort.h"

namespace gpulane {

// Whether the keys are one line that is too short to keep a radix sort's many launches busy.
bool SortsByRanks(AxisLayout layout);

// Any sort of such a line, in one or two kernels. Only the second needs scratch.
int64_t RanksScratchBytes(const ArraySpec& keys);
absl::Status SortByRanks(const CudaContext& cuda, const Sort& op, const KernelArgs& args);

}  // namespace gpulane
