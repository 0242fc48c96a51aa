#pragma once

#include <cuda_runtime_api.h>

namespace gpulane {

class Cufft;

// What a CUDA device lends an operation. That device is the calling thread's current one.
struct CudaContext {
  static constexpr size_t kMailboxBytes = 4096;

  // Both are the lane's own, and null in Choose(). The second is pinned memory, for ReadBack().
  cudaStream_t stream = nullptr;
  void* mailbox = nullptr;
  Cufft* cufft = nullptr;
  // As in CudaTraits.
  int max_shared_bytes = 0;
  int float64_slowness = 2;
};

}  // namespace gpulane
