#include "gpu/device/cuda/cuda_properties.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "gpu/device/cuda/cuda_status.h"

namespace gpulane {
namespace {

std::string FormatUuid(const cudaUUID_t& uuid) {
  const std::string hex = absl::BytesToHexString({uuid.bytes, sizeof uuid.bytes});
  return absl::StrCat("GPU-", hex.substr(0, 8), "-", hex.substr(8, 4), "-", hex.substr(12, 4), "-",
                      hex.substr(16, 4), "-", hex.substr(20));
}

std::string FormatVersion(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

}  // namespace

absl::StatusOr<DeviceInfo> ReadCudaProperties(std::span<const int> ordinals, int index) {
  const int ordinal = ordinals[index];
  cudaDeviceProp gpu;
  RETURN_IF_CUDA_ERROR(cudaGetDeviceProperties(&gpu, ordinal));
  DeviceInfo info{
      .kind = "cuda",
      .index = index,
      .name = gpu.name,
      .uuid = FormatUuid(gpu.uuid),
      .compute_capability = absl::StrCat(gpu.major, ".", gpu.minor),
      .multiprocessors = gpu.multiProcessorCount,
      .memory_bytes = static_cast<int64_t>(gpu.totalGlobalMem),
      .copy_engines = gpu.asyncEngineCount,
      .concurrent_kernels = gpu.concurrentKernels != 0,
      .warp_size = gpu.warpSize,
      .max_threads_per_block = gpu.maxThreadsPerBlock,
      .max_block_size = std::to_array(gpu.maxThreadsDim),
      .max_grid_size = std::to_array(gpu.maxGridSize),
      .shared_memory_per_block = static_cast<int64_t>(gpu.sharedMemPerBlock),
      .shared_memory_per_multiprocessor = static_cast<int64_t>(gpu.sharedMemPerMultiprocessor),
      .constant_memory = static_cast<int64_t>(gpu.totalConstMem),
      .l2_cache = gpu.l2CacheSize,
      .memory_bus_bits = gpu.memoryBusWidth,
  };
  if (gpu.major * 10 + gpu.minor < 75) {
    return absl::FailedPreconditionError(absl::StrCat(info.name, " has compute capability ",
                                                      info.compute_capability,
                                                      "; gpulane needs 7.5 or newer"));
  }
  RETURN_IF_CUDA_ERROR(cudaDeviceGetAttribute(&info.clock_khz, cudaDevAttrClockRate, ordinal));
  RETURN_IF_CUDA_ERROR(
      cudaDeviceGetAttribute(&info.memory_clock_khz, cudaDevAttrMemoryClockRate, ordinal));

  int version = 0;
  RETURN_IF_CUDA_ERROR(cudaDriverGetVersion(&version));
  info.driver_version = FormatVersion(version);
  RETURN_IF_CUDA_ERROR(cudaRuntimeGetVersion(&version));
  info.runtime_version = FormatVersion(version);

  for (int peer = 0; peer < std::ssize(ordinals); ++peer) {
    if (ordinals[peer] == ordinal) continue;
    int reachable = 0;
    RETURN_IF_CUDA_ERROR(cudaDeviceCanAccessPeer(&reachable, ordinal, ordinals[peer]));
    if (reachable != 0) info.peers.push_back(peer);
  }
  return info;
}

absl::StatusOr<CudaTraits> ReadCudaTraits(int ordinal) {
  CudaTraits traits;
  int pools = 0;
  RETURN_IF_CUDA_ERROR(cudaDeviceGetAttribute(&pools, cudaDevAttrMemoryPoolsSupported, ordinal));
  traits.has_pools = pools != 0;
  RETURN_IF_CUDA_ERROR(cudaDeviceGetAttribute(&traits.max_shared_bytes,
                                              cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal));
  RETURN_IF_CUDA_ERROR(cudaDeviceGetAttribute(
      &traits.float64_slowness, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal));
  return traits;
}

}  // namespace gpulane
