// gpulaned with a device that breaks: at the launch of any Reverse, or at SIGUSR1 while it is idle.
// The launch of a Scan never returns, and after SIGUSR2 nor does any call to the device.
//
// On a GPU, a kernel really traps and the errors are CUDA's own. On the CPU, every later call to
// the device fails as it would there.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "absl/log/check.h"
#include "base/reason.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/scan/scan.h"
#include "server/process/lifecycle.h"
#include "tests/unit/watched_device.h"

namespace gpulane {
namespace {

std::atomic<bool> due = false;
std::atomic<bool> stuck = false;

[[noreturn]] void Hang() {
  std::fputs("the device hangs\n", stderr);
  while (true) pause();
}

void Trap() {
  void* library = dlopen(std::getenv("GPULANE_TRAP"), RTLD_NOW);
  CHECK(library != nullptr) << dlerror();
  CHECK_NE(reinterpret_cast<int (*)()>(dlsym(library, "GpulaneTrap"))(), 0);
}

absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenFragile(const DeviceSelection& selection) {
  static Watch watch;
  static std::atomic<bool> broken = false;
  ASSIGN_OR_RETURN(auto devices, OpenDevices(selection));
  watch.on_launch = [](const Op& op) {
    if (op.As<Reverse>() != nullptr) due = true;
    if (op.As<Scan>() != nullptr) Hang();
  };
  watch.before = [gpu = devices[0]->info().kind == "cuda"](std::string_view) {
    if (stuck) Hang();
    if (due && !broken.exchange(true) && gpu) Trap();
    return broken && !gpu ? Unavailable(kDeviceFault, "the CPU device was told to fail")
                          : absl::OkStatus();
  };
  devices[0] = std::make_unique<WatchedDevice>(std::move(devices[0]), watch);
  return devices;
}

}  // namespace
}  // namespace gpulane

int main(int argc, char** argv) {
  std::signal(SIGUSR1, [](int) { gpulane::due = true; });
  std::signal(SIGUSR2, [](int) { gpulane::stuck = true; });
  return gpulane::server::RunDaemon(argc, argv, gpulane::OpenFragile);
}
