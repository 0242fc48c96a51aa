#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/scan/scan.h"

namespace gpulane {

inline constexpr int64_t kLongestShortRow = 1024;

// One pass over contiguous rows of up to that length, of which a block takes several.
absl::Status ScanShortRows(const CudaContext& cuda, const Scan& op, const KernelArgs& args);

}  // namespace gpulane
