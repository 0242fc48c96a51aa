// Owners of CUDA's handles.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

#include "gpu/device/cuda/cuda_status.h"

namespace gpulane {

// Releasing fails only after a device fault, which the call that met it has reported.
template <auto kDestroy>
struct CudaDeleter {
  void operator()(auto* handle) const { CudaStatus(kDestroy(handle), "release").IgnoreError(); }
};

using StreamHandle = std::unique_ptr<CUstream_st, CudaDeleter<cudaStreamDestroy>>;
using EventHandle = std::unique_ptr<CUevent_st, CudaDeleter<cudaEventDestroy>>;
using PoolHandle = std::unique_ptr<CUmemPoolHandle_st, CudaDeleter<cudaMemPoolDestroy>>;

// A stream on device `ordinal` that never waits for the default stream.
inline absl::StatusOr<StreamHandle> NewStream(int ordinal) {
  cudaStream_t stream = nullptr;
  RETURN_IF_CUDA_ERROR(cudaSetDevice(ordinal));
  RETURN_IF_CUDA_ERROR(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return StreamHandle(stream);
}

}  // namespace gpulane
