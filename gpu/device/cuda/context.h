#pragma once

#include <cuda_runtime_api.h>

namespace gpulane {

class Cufft;

// What a CUDA device lends an operation. That device is the calling thread's current one.
struct CudaContext {
  // Null in Choose().
  cudaStream_t stream = nullptr;
  Cufft* cufft = nullptr;
  // As in CudaTraits.
  int max_shared_bytes = 0;
  int float64_slowness = 2;
};

}  // namespace gpulane
