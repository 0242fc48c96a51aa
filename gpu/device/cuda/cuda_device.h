#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "gpu/device/device.h"

namespace gpulane {

// Opens the GPUs with these CUDA numbers, or all of them, with their kernels loaded. The default
// `memory_budget` is most of what is free on each.
absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenCudaDevices(
    std::vector<int> ordinals, std::optional<int64_t> memory_budget);

}  // namespace gpulane
