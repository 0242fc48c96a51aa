#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

#include "gpu/array/host_device.h"
#include "gpu/device/cuda/context.h"
#include "gpu/device/cuda/cuda_status.h"

namespace gpulane {

inline constexpr int kWarp = 32;
inline constexpr int64_t kMaxBlocks = std::numeric_limits<int32_t>::max();

// Every GPU gives a block this much shared memory unasked.
inline constexpr int kDefaultSharedBytes = 48 << 10;

struct Grid {
  int64_t blocks;
  dim3 threads;
  int shared_bytes = 0;
  // Whether the kernel may start once the stream's previous one has called LetNextKernelStart().
  // Its threads then have to call AwaitPreviousKernel() before they touch what that one may
  // still read or write.
  bool early = false;
};

__device__ inline void LetNextKernelStart() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

__device__ inline void AwaitPreviousKernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

// A thread for each of `count` items.
inline Grid GridFor(int64_t count, int threads = 256) {
  return {CeilDiv(count, threads), dim3(threads)};
}

// This thread's position in the grid.
__device__ inline int64_t ThreadIndex() {
  return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

// Zeroes `count` elements, in the stream's order.
template <typename T>
absl::Status Clear(const CudaContext& cuda, T* device, int64_t count = 1) {
  return CudaStatus(cudaMemsetAsync(device, 0, count * sizeof(T), cuda.stream), "cudaMemsetAsync");
}

// Copies a table from the host, in the stream's order. The host's may be freed at once.
template <typename T>
absl::Status CopyIn(const CudaContext& cuda, T* device, std::span<const T> host) {
  return CudaStatus(
      cudaMemcpyAsync(device, host.data(), host.size_bytes(), cudaMemcpyHostToDevice, cuda.stream),
      "cudaMemcpyAsync");
}

// Waits for what has been queued, so that a long run of launches can stop between two.
inline absl::Status Await(const CudaContext& cuda) {
  return CudaStatus(cudaStreamSynchronize(cuda.stream), "cudaStreamSynchronize");
}

// CUB's own memory. With null `data`, one of its algorithms only sets `bytes`.
struct Workspace {
  void* data = nullptr;
  size_t bytes = 0;
};

// Queues a kernel on the context's stream, and checks that it was accepted. One that needs more
// than kDefaultSharedBytes may have no static shared memory.
template <typename... Parameters, typename... Arguments>
absl::Status Launch(const CudaContext& cuda, Grid grid, void (*kernel)(Parameters...),
                    const Arguments&... arguments) {
  if (grid.blocks == 0) return absl::OkStatus();
  if (grid.blocks > kMaxBlocks) return absl::InternalError("a kernel needs over 2^31 blocks");
  if (grid.shared_bytes > kDefaultSharedBytes) {
    // Always the same limit, because other threads may be launching this kernel.
    RETURN_IF_CUDA_ERROR(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                              cuda.max_shared_bytes));
  }
  if (grid.early) {
    // A new GPU may be running the PTX for an old one, in which AwaitPreviousKernel() is empty.
    cudaFuncAttributes compiled{};
    RETURN_IF_CUDA_ERROR(cudaFuncGetAttributes(&compiled, kernel));
    if (compiled.ptxVersion >= 90) {
      cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
      overlap.val.programmaticStreamSerializationAllowed = 1;
      const cudaLaunchConfig_t config{.gridDim = dim3(grid.blocks),
                                      .blockDim = grid.threads,
                                      .dynamicSmemBytes = static_cast<size_t>(grid.shared_bytes),
                                      .stream = cuda.stream,
                                      .attrs = &overlap,
                                      .numAttrs = 1};
      return CudaStatus(cudaLaunchKernelEx(&config, kernel, arguments...), "kernel launch");
    }
  }
  kernel<<<grid.blocks, grid.threads, grid.shared_bytes, cuda.stream>>>(arguments...);
  return CudaStatus(cudaGetLastError(), "kernel launch");
}

template <typename Function>
__global__ void EachIndexKernel(int64_t count, Function function) {
  if (ThreadIndex() < count) function(ThreadIndex());
}

// Queues function(i) for each i below `count`, a thread for each.
template <typename Function>
absl::Status ForEachIndex(const CudaContext& cuda, int64_t count, const Function& function) {
  return Launch(cuda, GridFor(count), EachIndexKernel<Function>, count, function);
}

// Waits for the stream and copies a few elements to the host, for a choice that depends on them.
template <typename T, size_t kExtent>
absl::Status ReadBack(const CudaContext& cuda, const T* device, std::span<T, kExtent> host) {
  // A copy to pageable memory would wait inside the driver, and hold up the other lanes.
  constexpr size_t kAtOnce = CudaContext::kMailboxBytes / sizeof(T);
  for (size_t done = 0; done < host.size(); done += kAtOnce) {
    const size_t count = std::min(kAtOnce, host.size() - done);
    RETURN_IF_CUDA_ERROR(cudaMemcpyAsync(cuda.mailbox, device + done, count * sizeof(T),
                                         cudaMemcpyDeviceToHost, cuda.stream));
    RETURN_IF_ERROR(Await(cuda));
    std::copy_n(static_cast<const T*>(cuda.mailbox), count, &host[done]);
  }
  return absl::OkStatus();
}

}  // namespace gpulane
