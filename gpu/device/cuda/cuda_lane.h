#pragma once

#include <memory>

#include "gpu/device/cuda/cuda_events.h"
#include "gpu/device/lane.h"

namespace gpulane {

// A non-blocking stream on device `ordinal`. `events` must outlive it.
absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(int ordinal, CudaEvents& events);

}  // namespace gpulane
