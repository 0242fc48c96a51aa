#pragma once

#include "absl/functional/function_ref.h"
#include "gpu/device/discovery.h"

namespace gpulane::server {

using DeviceOpener =
    absl::FunctionRef<absl::StatusOr<std::vector<std::unique_ptr<Device>>>(const DeviceSelection&)>;

// The life of the process: reads the flags, serves until a signal or a device fault, and gives the
// exit status.
int RunDaemon(int argc, char** argv, DeviceOpener open_devices);

}  // namespace gpulane::server
