// Owners of CUDA's handles.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

#include "gpu/device/cuda/cuda_status.h"
#include "gpu/device/device.h"

namespace gpulane {

// CUDA's current device belongs to the thread, and is GPU 0 until it is set. Nearly any call opens
// a context there, though that GPU may be someone else's. So every call follows this one.
inline absl::Status UseGpu(int ordinal) {
  return CudaStatus(cudaSetDevice(ordinal), "cudaSetDevice");
}

// Releasing fails only after a device fault, which the call that met it has reported.
template <auto kDestroy>
struct CudaDeleter {
  void operator()(auto* handle) const {
    if (UseGpu(ordinal).ok()) CudaStatus(kDestroy(handle), "release").IgnoreError();
  }

  int ordinal;
};

using StreamHandle = std::unique_ptr<CUstream_st, CudaDeleter<cudaStreamDestroy>>;
using EventHandle = std::unique_ptr<CUevent_st, CudaDeleter<cudaEventDestroy>>;
using PoolHandle = std::unique_ptr<CUmemPoolHandle_st, CudaDeleter<cudaMemPoolDestroy>>;

// A stream on device `ordinal` that never waits for the default stream.
inline absl::StatusOr<StreamHandle> NewStream(int ordinal) {
  cudaStream_t stream = nullptr;
  RETURN_IF_ERROR(UseGpu(ordinal));
  RETURN_IF_CUDA_ERROR(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return StreamHandle(stream, {ordinal});
}

// Page-locked host memory that every GPU can reach.
inline absl::StatusOr<Buffer> NewPinnedMemory(int ordinal, int64_t bytes) {
  void* memory = nullptr;
  RETURN_IF_ERROR(UseGpu(ordinal));
  RETURN_IF_CUDA_ERROR(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable));
  return Buffer(memory, CudaDeleter<cudaFreeHost>{ordinal});
}

}  // namespace gpulane
