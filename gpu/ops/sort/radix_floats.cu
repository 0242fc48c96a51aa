#include <cub/device/device_radix_sort.cuh>

#include "gpu/ops/sort/radix.cuh"

namespace gpulane {

template <typename Float>
absl::Status RadixSortFloats(const CudaContext& cuda, Workspace& workspace, const Float* input,
                             Float* output, int64_t count, bool descending) {
  constexpr int kBits = 8 * sizeof(Float);
  using cub::DeviceRadixSort;
  return CudaStatus(
      descending ? DeviceRadixSort::SortKeysDescending(workspace.data, workspace.bytes, input,
                                                       output, count, 0, kBits, cuda.stream)
                 : DeviceRadixSort::SortKeys(workspace.data, workspace.bytes, input, output, count,
                                             0, kBits, cuda.stream),
      "radix sort");
}

template absl::Status RadixSortFloats(const CudaContext&, Workspace&, const float*, float*, int64_t,
                                      bool);
template absl::Status RadixSortFloats(const CudaContext&, Workspace&, const double*, double*,
                                      int64_t, bool);

}  // namespace gpulane
