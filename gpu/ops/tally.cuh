// Counts how often each value of an 8- or 16-bit type occurs, which tells all that a sort, a
// histogram or a search for the distinct elements needs.
#pragma once

#include <bit>

#include "gpu/array/order_key.h"
#include "gpu/device/cuda/packets.cuh"
#include "gpu/device/cuda/shared_memory.cuh"

namespace gpulane {

using Tally = unsigned long long;

namespace tally {

inline constexpr int kThreads = 1024;
inline constexpr int kTile = 64 * kThreads;

// A block counts 2^`own_bits` of the keys. Blocks with other keys read the same tiles at about the
// same time, and so find them in the cache.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    Kernel(const T* input, int64_t count, int own_bits, Tally* tallies) {
  const int part_bits = 8 * sizeof(T) - own_bits;
  const unsigned keys = 1U << own_bits;
  const unsigned least = blockIdx.x % (1U << part_bits) << own_bits;
  unsigned* const own = SharedMemory<unsigned>();
  for (unsigned key = threadIdx.x; key < keys; key += kThreads) own[key] = 0;
  __syncthreads();
  for (int64_t first = int64_t{blockIdx.x >> part_bits} * kTile; first < count;
       first += int64_t{gridDim.x >> part_bits} * kTile) {
    ForOwnElements(input + first, min(int64_t{kTile}, count - first), [&](T value) {
      const unsigned key = ToSignedZeroKey(value) - least;
      if (sizeof(T) == 1 || key < keys) atomicAdd(&own[key], 1);
    });
  }
  __syncthreads();
  for (unsigned key = threadIdx.x; key < keys; key += kThreads) {
    if (own[key] != 0) atomicAdd(&tallies[least + key], own[key]);
  }
}

}  // namespace tally

// Fills kKeyCount<T> `tallies`, by ToSignedZeroKey().
template <typename T>
absl::Status TallyKeys(const CudaContext& cuda, const T* input, int64_t count, Tally* tallies) {
  const int own =
      std::min<int>(kKeyCount<T>, std::bit_floor(cuda.max_shared_bytes / sizeof(unsigned)));
  const int parts = kKeyCount<T> / own;
  // About as many blocks as a large GPU runs at once, since each has to add its counts to the rest.
  const int64_t most = (sizeof(T) == 1 ? 256 : 128) / parts;
  const Grid grid{parts * std::min(CeilDiv(count, tally::kTile), most), dim3(tally::kThreads),
                  own * static_cast<int>(sizeof(unsigned))};
  RETURN_IF_ERROR(Clear(cuda, tallies, kKeyCount<T>));
  return Launch(cuda, grid, tally::Kernel<T>, input, count, std::countr_zero<unsigned>(own),
                tallies);
}

}  // namespace gpulane
