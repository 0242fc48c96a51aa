// The few instances of CUB's radix sort that serve every type. Each takes long to compile, so they
// stand in files of their own.
#pragma once

#include <cub/util_type.cuh>

#include "gpu/device/cuda/launch.cuh"

namespace gpulane {

// For the unsigned types.
template <typename Key>
absl::Status RadixSortKeys(const CudaContext& cuda, Workspace& workspace,
                           cub::DoubleBuffer<Key>& keys, int64_t count);

// For float and double. Zeros of both signs tie, but NaNs go to both ends by their sign.
template <typename Float>
absl::Status RadixSortFloats(const CudaContext& cuda, Workspace& workspace, const Float* input,
                             Float* output, int64_t count, bool descending);

// Stable, by the keys' lowest `bits`. For 32- and 64-bit keys, with indices no wider.
template <typename Key, typename Index>
absl::Status RadixSortPairs(const CudaContext& cuda, Workspace& workspace,
                            cub::DoubleBuffer<Key>& keys, cub::DoubleBuffer<Index>& indices,
                            int64_t count, int bits);

}  // namespace gpulane
