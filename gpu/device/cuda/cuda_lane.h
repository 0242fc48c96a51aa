#pragma once

#include <memory>
#include <vector>

#include "gpu/device/cuda/context.h"
#include "gpu/device/cuda/cuda_events.h"
#include "gpu/device/cuda/cuda_memory.h"
#include "gpu/device/lane.h"

namespace gpulane {

// A non-blocking stream on the GPU `ordinals[index]`. Its operations get `context`, with that
// stream and a mailbox. `memory`, `events` and what the context points to must outlive it.
absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(const std::vector<int>& ordinals, int index,
                                                  const CudaMemory& memory, CudaEvents& events,
                                                  CudaContext context);

}  // namespace gpulane
