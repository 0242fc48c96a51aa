// From compute capability 9.0, neighbouring blocks can form a cluster. They then run at the same
// time, and can read each other's shared memory.
#pragma once

#include <cooperative_groups.h>

#include "gpu/device/cuda/launch.cuh"

namespace gpulane {

// Any GPU that has clusters allows so many blocks in one, unless it is a very small partition.
inline constexpr int kMaxBlocksInCluster = 8;

// Gives the states of all blocks combined, in their order. Each block passes its own in `state`, at
// the same place in its shared memory. Every thread of the cluster calls it.
template <typename State, typename Combine>
__device__ __forceinline__ State FoldCluster(const State* state, [[maybe_unused]] Combine combine) {
#if __CUDA_ARCH__ >= 900
  using Cluster = cooperative_groups::cluster_group;
  Cluster::sync();
  State total = *Cluster::map_shared_rank(state, 0);
#pragma unroll 2
  for (int block = 1; block < Cluster::num_blocks(); ++block)
    total = combine(total, *Cluster::map_shared_rank(state, block));
  // No block may change its state, or end, while another still reads it.
  Cluster::sync();
  return total;
#else
  return *state;
#endif
}

// As Launch(), with so many `blocks` in each cluster. It tells whether the GPU can do that, and
// otherwise queues nothing.
template <typename Parameters>
absl::StatusOr<bool> LaunchInClusters(const CudaContext& cuda, Grid grid, int blocks,
                                      void (*kernel)(Parameters), const Parameters& parameters) {
  // A new GPU may be running the PTX for an old one.
  cudaFuncAttributes compiled{};
  RETURN_IF_CUDA_ERROR(cudaFuncGetAttributes(&compiled, kernel));
  if (compiled.ptxVersion < 90) return false;

  cudaLaunchAttribute size{.id = cudaLaunchAttributeClusterDimension};
  size.val.clusterDim = {static_cast<unsigned>(blocks), 1, 1};
  const cudaLaunchConfig_t config{.gridDim = dim3(grid.blocks),
                                  .blockDim = grid.threads,
                                  .dynamicSmemBytes = static_cast<size_t>(grid.shared_bytes),
                                  .stream = cuda.stream,
                                  .attrs = &size,
                                  .numAttrs = 1};
  int most_blocks = 0;
  RETURN_IF_CUDA_ERROR(cudaOccupancyMaxPotentialClusterSize(&most_blocks, kernel, &config));
  if (most_blocks < blocks) return false;
  RETURN_IF_CUDA_ERROR(cudaLaunchKernelEx(&config, kernel, parameters));
  return true;
}

}  // namespace gpulane
