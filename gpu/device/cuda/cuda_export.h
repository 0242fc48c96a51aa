#pragma once

#include "gpu/device/device.h"

namespace gpulane {

// As Device::AllocateExported(), on GPU `ordinal`. It is an allocation of its own, because
// exporting the pool would show the process every caller's data.
absl::StatusOr<ExportedMemory> AllocateExportedOnGpu(int ordinal, int64_t bytes);

}  // namespace gpulane
