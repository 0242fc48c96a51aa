#include <cub/device/device_radix_sort.cuh>

#include "gpu/ops/sort/radix.cuh"

namespace gpulane {

template <typename Key, typename Index>
absl::Status RadixSortPairs(const CudaContext& cuda, Workspace& workspace,
                            cub::DoubleBuffer<Key>& keys, cub::DoubleBuffer<Index>& indices,
                            int64_t count, int bits) {
  return CudaStatus(cub::DeviceRadixSort::SortPairs(workspace.data, workspace.bytes, keys, indices,
                                                    count, 0, bits, cuda.stream),
                    "radix sort");
}

template absl::Status RadixSortPairs(const CudaContext&, Workspace&, cub::DoubleBuffer<uint32_t>&,
                                     cub::DoubleBuffer<uint32_t>&, int64_t, int);
template absl::Status RadixSortPairs(const CudaContext&, Workspace&, cub::DoubleBuffer<uint64_t>&,
                                     cub::DoubleBuffer<uint32_t>&, int64_t, int);
template absl::Status RadixSortPairs(const CudaContext&, Workspace&, cub::DoubleBuffer<uint64_t>&,
                                     cub::DoubleBuffer<uint64_t>&, int64_t, int);

}  // namespace gpulane
