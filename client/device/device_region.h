#pragma once

#include <memory>

#include "client/array.h"
#include "client/rpc/daemon.h"

namespace gpulane::client {

// Zeros on the daemon's device with this index. FailedPrecondition if that is no GPU, or none that
// this process can reach.
absl::StatusOr<std::shared_ptr<const DeviceMemory>> OpenDeviceRegion(Daemon& daemon, int device,
                                                                     int64_t bytes,
                                                                     absl::Time deadline);

}  // namespace gpulane::client
