#pragma once

#include <memory>

#include "gpu/device/cuda/context.h"
#include "gpu/device/cuda/cuda_events.h"
#include "gpu/device/lane.h"

namespace gpulane {

// A non-blocking stream on device `ordinal`. Its operations get `context`, with that stream.
// `events` and what the context points to must outlive it.
absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(int ordinal, CudaEvents& events,
                                                  CudaContext context);

}  // namespace gpulane
