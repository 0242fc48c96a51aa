#include "gpu/device/discovery.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "gpu/device/cpu/cpu_device.h"
#include "gpu/device/cuda/cuda_device.h"

namespace gpulane {

// CUDA gives one error both for no driver and for an old one, so it cannot answer this.
bool HostHasNvidiaGpu() {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/dev", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && absl::ascii_isdigit(name[6])) return true;
  }
  // WSL has no device files of NVIDIA's own.
  return std::filesystem::exists("/usr/lib/wsl/lib/libcuda.so.1", ignored);
}

absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenDevices(const DeviceSelection& selection) {
  if (selection.backend == Backend::kCuda && !HostHasNvidiaGpu()) {
    return absl::FailedPreconditionError("this host has no NVIDIA GPU");
  }
  if (selection.backend != Backend::kCpu && HostHasNvidiaGpu()) {
    return Within("cannot use this host's NVIDIA GPU",
                  OpenCudaDevices(selection.ordinals, selection.memory_budget));
  }
  const int count = std::max(1, static_cast<int>(selection.ordinals.size()));
  const int64_t budget = selection.memory_budget.value_or(HostMemoryBytes() / 2 / count);
  std::vector<std::unique_ptr<Device>> devices(count);
  for (int index = 0; index < count; ++index) devices[index] = NewCpuDevice(index, budget);
  return devices;
}

}  // namespace gpulane
