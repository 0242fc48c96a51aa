// CUB's radix sort. Each instance takes long to compile, so a few of them serve every type.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cub/device/device_radix_sort.cuh>

#include "gpu/array/element.h"
#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/cut.h"

namespace gpulane {

// For the unsigned types, by their lowest `bits`.
template <typename Key>
absl::Status RadixSortKeys(const CudaContext& cuda, Workspace& workspace,
                           cub::DoubleBuffer<Key>& keys, int64_t count, int bits) {
  return CudaStatus(cub::DeviceRadixSort::SortKeys(workspace.data, workspace.bytes, keys, count, 0,
                                                   bits, cuda.stream),
                    "radix sort");
}

// From an array that it leaves as it is, by the lowest `bits` of the order keys. Zeros of both
// signs tie, but NaNs go to both ends by their sign. Integers only ascend.
template <typename T>
absl::Status RadixSortLine(const CudaContext& cuda, Workspace& workspace, const T* keys, T* sorted,
                           int64_t count, bool descending = false, int bits = 8 * sizeof(T)) {
  using OfCuda = std::conditional_t<std::is_same_v<T, Float16>, __half, __nv_bfloat16>;
  using Key = std::conditional_t<kIsHalf<T>, OfCuda, T>;
  const auto* const input = reinterpret_cast<const Key*>(keys);
  auto* const output = reinterpret_cast<Key*>(sorted);
  using cub::DeviceRadixSort;
  if constexpr (kIsInexact<T>) {
    if (descending) {
      return CudaStatus(DeviceRadixSort::SortKeysDescending(workspace.data, workspace.bytes, input,
                                                            output, count, 0, bits, cuda.stream),
                        "radix sort");
    }
  }
  return CudaStatus(DeviceRadixSort::SortKeys(workspace.data, workspace.bytes, input, output, count,
                                              0, bits, cuda.stream),
                    "radix sort");
}

// Stable, by the keys' lowest `bits`. For 32- and 64-bit keys, with indices no wider.
template <typename Key, typename Index>
absl::Status RadixSortPairs(const CudaContext& cuda, Workspace& workspace,
                            cub::DoubleBuffer<Key>& keys, cub::DoubleBuffer<Index>& indices,
                            int64_t count, int bits) {
  return CudaStatus(cub::DeviceRadixSort::SortPairs(workspace.data, workspace.bytes, keys, indices,
                                                    count, 0, bits, cuda.stream),
                    "radix sort");
}

// The same for values of 32 or 64 bits, from arrays that it leaves as they are.
template <typename Key, typename Value>
absl::Status RadixSortPairs(const CudaContext& cuda, Workspace& workspace, const Key* keys,
                            Key* sorted, const Value* values, Value* reordered, int64_t count,
                            Range bits) {
  return CudaStatus(
      cub::DeviceRadixSort::SortPairs(workspace.data, workspace.bytes, keys, sorted, values,
                                      reordered, count, bits.begin, bits.end, cuda.stream),
      "radix sort");
}

}  // namespace gpulane
