#include <cub/device/device_radix_sort.cuh>

#include "gpu/ops/sort/radix.cuh"

namespace gpulane {

template <typename Key>
absl::Status RadixSortKeys(const CudaContext& cuda, Workspace& workspace,
                           cub::DoubleBuffer<Key>& keys, int64_t count) {
  return CudaStatus(cub::DeviceRadixSort::SortKeys(workspace.data, workspace.bytes, keys, count, 0,
                                                   8 * sizeof(Key), cuda.stream),
                    "radix sort");
}

template absl::Status RadixSortKeys(const CudaContext&, Workspace&, cub::DoubleBuffer<uint8_t>&,
                                    int64_t);
template absl::Status RadixSortKeys(const CudaContext&, Workspace&, cub::DoubleBuffer<uint16_t>&,
                                    int64_t);
template absl::Status RadixSortKeys(const CudaContext&, Workspace&, cub::DoubleBuffer<uint32_t>&,
                                    int64_t);
template absl::Status RadixSortKeys(const CudaContext&, Workspace&, cub::DoubleBuffer<uint64_t>&,
                                    int64_t);

}  // namespace gpulane
