#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "gpu/device/cuda/cuda_traits.h"
#include "gpu/device/device_info.h"

namespace gpulane {

// Describes the GPU `ordinals[index]`, but for its memory budget. Refuses one that is too old.
absl::StatusOr<DeviceInfo> ReadCudaProperties(std::span<const int> ordinals, int index);

absl::StatusOr<CudaTraits> ReadCudaTraits(int ordinal);

}  // namespace gpulane
