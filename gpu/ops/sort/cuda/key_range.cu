#include "gpu/ops/sort/key_range.h"

#include <cub/block/block_reduce.cuh>
#include <cuda/functional>

#include "gpu/array/order_key.h"
#include "gpu/device/cuda/packets.cuh"

namespace gpulane {
namespace key_range {

constexpr int kThreads = 256;
constexpr int kTile = 1 << 14;

// Whether some keys spread over the highest byte. Every block looks at the same ones.
template <typename T>
__device__ bool SampleIsWide(const T* keys, int64_t count) {
  const OrderKey<T> own = ToOrderKey(keys[count * threadIdx.x / kThreads], false);
  const OrderKey<T> first = ToOrderKey(keys[0], false);
  return __syncthreads_or((own > first ? own - first : first - own) >> (8 * sizeof(T) - 8) != 0) !=
         0;
}

// `found` starts as zeros, and gets the least key inverted, and the largest.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    Widen(const T* keys, int64_t count, bool to_sort, unsigned long long* found) {
  using Key = Unsigned<std::max<int>(sizeof(T), 4)>;
  const int64_t first = int64_t{blockIdx.x} * kTile;
  Key low = 0;
  Key high = kLargestKey<T>;
  if (!(to_sort && SampleIsWide(keys, count))) {
    std::swap(low, high);
    ForOwnElements(keys + first, min(int64_t{kTile}, count - first), [&](T element) {
      const Key key = ToOrderKey(element, false);
      low = min(low, key);
      high = max(high, key);
    });
  }
  using BlockReduce = cub::BlockReduce<Key, kThreads>;
  __shared__ typename BlockReduce::TempStorage storage[2];
  low = BlockReduce(storage[0]).Reduce(low, cuda::minimum<>());
  high = BlockReduce(storage[1]).Reduce(high, cuda::maximum<>());
  if (threadIdx.x != 0) return;
  atomicMax(&found[0], ~uint64_t{low});
  atomicMax(&found[1], high);
}

absl::StatusOr<KeyRange> Find(const CudaContext& cuda, const View& keys, bool to_sort,
                              void* scratch) {
  const int64_t count = keys.spec.count();
  auto* const on_device = static_cast<unsigned long long*>(scratch);
  unsigned long long found[2] = {};
  RETURN_IF_ERROR(Clear(cuda, on_device, std::size(found)));
  RETURN_IF_ERROR(Dispatch<kIntegerKeys>(keys.spec.dtype, [&]<typename T>() {
    return Launch(cuda, {CeilDiv(count, kTile), dim3(kThreads)}, Widen<T>, keys.as<const T>(),
                  count, to_sort, on_device);
  }));
  RETURN_IF_ERROR(ReadBack(cuda, on_device, std::span(found)));
  return KeyRange{~found[0], found[1]};
}

}  // namespace key_range

absl::StatusOr<KeyRange> FindRange(const CudaContext& cuda, const View& keys, void* scratch) {
  return key_range::Find(cuda, keys, /*to_sort=*/false, scratch);
}

absl::StatusOr<KeyRange> FindRangeToSort(const CudaContext& cuda, const View& keys, void* scratch) {
  return key_range::Find(cuda, keys, /*to_sort=*/true, scratch);
}

}  // namespace gpulane
