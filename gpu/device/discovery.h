#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "gpu/device/cuda/cuda_traits.h"
#include "gpu/device/device.h"

namespace gpulane {

enum class Backend : uint8_t {
  // CUDA if the host has an NVIDIA GPU, even an unusable one; otherwise the CPU.
  kAuto,
  kCuda,
  kCpu,
};

struct DeviceSelection {
  Backend backend = Backend::kAuto;
  // CUDA's device numbers; empty means all. On the CPU, each entry makes one device.
  std::vector<int> ordinals;
  // Memory that jobs may hold on each device. The default is most of what is free.
  std::optional<int64_t> memory_budget;
  CudaTraitsFilter filter;
};

// At least one device. Call it before starting threads: it sets CUDA's environment variables.
absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenDevices(const DeviceSelection& selection);

// Whether this process is offered an NVIDIA GPU, usable or not.
bool HostHasNvidiaGpu();

// The same, from CountCudaGpus()'s answer and the files under `root`.
bool HasNvidiaGpu(const absl::StatusOr<int>& count, const std::filesystem::path& root);

}  // namespace gpulane
