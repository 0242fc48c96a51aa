#include "gpu/device/discovery.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "gpu/device/cpu/cpu_device.h"
#include "gpu/device/cuda/cuda_device.h"
#include "gpu/device/peer_check.h"

namespace gpulane {

bool HasNvidiaGpu(const absl::StatusOr<int>& count, const std::filesystem::path& root) {
  // The driver comes first. A headless host has no device files until it has been asked, and a
  // container under WSL2 never has any of NVIDIA's.
  if (!absl::IsNotFound(count.status())) return true;
  // These files tell a driver that is too old, or whose libraries are missing, from no GPU at all.
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(root / "dev", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && absl::ascii_isdigit(name[6])) return true;
  }
  return std::filesystem::exists(root / "usr/lib/wsl/lib/libcuda.so.1", ignored);
}

bool HostHasNvidiaGpu() { return HasNvidiaGpu(CountCudaGpus(), "/"); }

absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenDevices(const DeviceSelection& selection) {
  if (selection.backend != Backend::kCpu && HostHasNvidiaGpu()) {
    ASSIGN_OR_RETURN(
        auto devices,
        Within("cannot use this host's NVIDIA GPU",
               OpenCudaDevices(selection.ordinals, selection.memory_budget, selection.filter)));
    RETURN_IF_ERROR(CheckPeerCopies(devices));
    return devices;
  }
  if (selection.backend == Backend::kCuda)
    return absl::FailedPreconditionError("this host has no NVIDIA GPU");
  const int count = std::max(1, static_cast<int>(selection.ordinals.size()));
  const int64_t budget = selection.memory_budget.value_or(HostMemoryBytes() / 2 / count);
  std::vector<std::unique_ptr<Device>> devices(count);
  for (int index = 0; index < count; ++index) devices[index] = NewCpuDevice(index, budget);
  return devices;
}

}  // namespace gpulane
