#pragma once

#include <memory>

#include "gpu/device/cuda/cuda_events.h"
#include "gpu/device/cuda/cufft.h"
#include "gpu/device/lane.h"

namespace gpulane {

// A non-blocking stream on device `ordinal`. `events` and `cufft` must outlive it.
absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(int ordinal, CudaEvents& events, Cufft& cufft);

}  // namespace gpulane
