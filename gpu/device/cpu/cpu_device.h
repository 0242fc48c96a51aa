#pragma once

#include <cstdint>
#include <memory>

#include "gpu/device/device.h"

namespace gpulane {

// The host's cores, as a device.
std::unique_ptr<Device> NewCpuDevice(int index, int64_t memory_budget);

// The host's memory, or the container's limit if that is less.
int64_t HostMemoryBytes();

}  // namespace gpulane
