#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/scan/scan.h"

namespace gpulane {

// Scans contiguous rows in one pass over memory, with the same bits every time.
absl::Status ScanByLookBack(const CudaContext& cuda, const Scan& op, const KernelArgs& args);

// Its scratch memory.
int64_t BytesForLookBack(AxisLayout layout, DType input);

}  // namespace gpulane
