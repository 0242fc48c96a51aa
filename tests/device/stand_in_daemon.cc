// gpulaned with CPU devices that have the UUID of the stand-in driver's first GPU.
#include "server/process/lifecycle.h"
#include "tests/unit/watched_device.h"

namespace gpulane {
namespace {

absl::StatusOr<std::vector<std::unique_ptr<Device>>> Open(const DeviceSelection& selection) {
  static Watch watch{.uuid = "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0"};
  ASSIGN_OR_RETURN(auto devices, OpenDevices(selection));
  for (auto& device : devices) device = std::make_unique<WatchedDevice>(std::move(device), watch);
  return devices;
}

}  // namespace
}  // namespace gpulane

int main(int argc, char** argv) { return gpulane::server::RunDaemon(argc, argv, gpulane::Open); }
