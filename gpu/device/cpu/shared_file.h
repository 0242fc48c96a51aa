#pragma once

#include "gpu/device/device.h"

namespace gpulane {

// Host memory in a file with no name, which another process can map but not resize. Slow.
absl::StatusOr<ExportedMemory> CreateSharedFile(int64_t bytes);

}  // namespace gpulane
