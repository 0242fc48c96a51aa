#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "gpu/device/device.h"

namespace gpulane {

// One GPU's memory for jobs, as Device::Allocate() and Device::HeldBytes() describe it.
class CudaMemory {
 public:
  // From a pool if the GPU has pools, and otherwise from the driver at each call.
  static absl::StatusOr<std::unique_ptr<CudaMemory>> Open(int ordinal, int64_t budget,
                                                          bool has_pools);

  virtual ~CudaMemory() = default;

  virtual absl::StatusOr<Buffer> Allocate(int64_t bytes) = 0;
  virtual int64_t HeldBytes() const = 0;

  // Gives unused memory back to the driver, until it holds no more than `bytes` or none is unused.
  virtual void TrimTo(int64_t /*bytes*/) {}

  // Lets the later work of a stream use all that has been allocated so far, with no wait on the
  // host. `seen` is that stream's own, and starts as 0. The GPU must be the thread's current one.
  virtual absl::Status MakeUsableOn(cudaStream_t /*stream*/, uint64_t& /*seen*/) const {
    return absl::OkStatus();
  }
};

}  // namespace gpulane
