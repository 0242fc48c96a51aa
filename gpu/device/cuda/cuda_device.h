#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "gpu/device/cuda/cuda_traits.h"
#include "gpu/device/device.h"

namespace gpulane {

// Asks the driver, which makes any device files that are missing. NotFound if it offers no GPU, or
// is missing or too old, which CUDA does not tell apart. Call it before starting threads: it sets
// CUDA's environment variables.
absl::StatusOr<int> CountCudaGpus();

// Opens the GPUs with these CUDA numbers, or all of them, with their kernels loaded. The default
// `memory_budget` is most of what is free on each.
absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenCudaDevices(
    std::vector<int> ordinals, std::optional<int64_t> memory_budget,
    const CudaTraitsFilter& filter);

}  // namespace gpulane
