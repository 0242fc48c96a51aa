#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"

namespace gpulane::client {

// One GPU, in the primary context that CUDA's runtime uses too. It needs no toolkit: the driver is
// loaded at the first use. Safe from any thread, whose current context it leaves as it was.
class Gpu {
 public:
  // By the UUID that nvidia-smi prints. FailedPrecondition if this process has no such GPU.
  static absl::StatusOr<Gpu> Find(std::string_view uuid);

  // Waits for the work on all of this process's streams.
  absl::Status Synchronize() const;

  // Maps the memory that another process has exported as `file`. Letting go of the mapping waits as
  // Synchronize() does.
  absl::StatusOr<std::shared_ptr<char>> Map(int file, int64_t bytes) const;

 private:
  Gpu(int device, void* context) : device_(device), context_(context) {}

  template <typename Work>
  absl::Status InContext(Work work) const;

  int device_;
  void* context_;
};

}  // namespace gpulane::client
