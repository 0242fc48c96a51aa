#pragma once

#include <memory>

#include "gpu/device/cpu/context.h"
#include "gpu/device/lane.h"

namespace gpulane {

// A lane with a thread of its own. It is as asynchronous as a CUDA stream, so that a missing wait
// in the runtime shows without a GPU.
std::unique_ptr<Lane> NewCpuLane(CpuContext context);

}  // namespace gpulane
