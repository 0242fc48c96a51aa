#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "gpu/device/device_info.h"
#include "gpu/device/lane.h"
#include "gpu/ops/op.h"

namespace gpulane {

// Owns an allocation, aligned to kAlignment. Release it only when no lane has work on it.
using Buffer = std::unique_ptr<void, std::function<void(void*)>>;
inline constexpr int64_t kAlignment = 256;

// The same buffer, whose `bytes` are part of `total` until it is released.
inline Buffer Counted(Buffer buffer, int64_t bytes, std::atomic<int64_t>& total) {
  total += bytes;
  auto release = [free = std::move(buffer.get_deleter()), bytes, &total](void* memory) {
    free(memory);
    total -= bytes;
  };
  return {buffer.release(), std::move(release)};
}

// Zeros, and the descriptor by which another process maps them. They outlive the buffer there.
struct ExportedMemory {
  // A GPU maps memory in pieces of this size.
  static constexpr int64_t kGranule = 2 << 20;

  Buffer buffer;
  Descriptor file;
};

// Something that computes: a GPU, or the host's cores. Safe from any thread.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // Device memory, usable at once on any lane. Quick. It must not outlive the device.
  virtual absl::StatusOr<Buffer> Allocate(int64_t bytes) = 0;

  // A multiple of ExportedMemory::kGranule, apart from all other memory and never reused. Slow.
  virtual absl::StatusOr<ExportedMemory> AllocateExported(int64_t bytes) = 0;

  // The device memory that the process has taken for those two, whether it is in use or not.
  virtual int64_t HeldBytes() const = 0;

  // Gives back what it can of that. Later allocations then take longer at first.
  virtual void ReleaseUnused() = 0;

  // The fault that it has had, if any. It takes no memory.
  virtual absl::Status Check() const = 0;

  // Host memory that lanes copy from and to without staging. Slow: for start-up only.
  virtual absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) = 0;

  // Makes other host memory as good, for every device of this kind, until the result is dropped.
  // Slow.
  virtual absl::StatusOr<Buffer> Pin(void* memory, int64_t bytes) = 0;

  // For start-up only.
  virtual absl::StatusOr<std::unique_ptr<Lane>> NewLane() = 0;

  // How this device would run `op`, or why it cannot.
  virtual absl::StatusOr<Method> Choose(const Op& op, Operands operands) const = 0;
};

}  // namespace gpulane
