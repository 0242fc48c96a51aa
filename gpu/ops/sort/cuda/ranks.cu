// Sorts one short line by counting the keys that come before each. That is more work than any other
// way, but all of the device shares it and no step waits for another.
#include "gpu/ops/sort/cuda/ranks.cuh"

#include "gpu/array/order_key.h"
#include "gpu/ops/sort/permutation.h"

namespace gpulane {
namespace {

constexpr int kTile = 1024;
// The work grows with the square of this. An H200 takes as long for 64 as by a radix sort.
constexpr int kMaxTiles = 32;
// A block finds the ranks of kKeys keys. Each key has kShares threads, which count apart.
constexpr int kShares = 8;
constexpr int kKeys = kTile / kShares;

// Each tile in order, with the position in the line that each key came from.
template <typename Key>
struct SortedTiles {
  SortedTiles(int64_t count, ScratchCursor& scratch) {
    if (count <= kTile) return;
    keys = scratch.Take<Key>(count);
    positions = scratch.Take<int>(count);
  }

  Key* keys = nullptr;
  int* positions = nullptr;
};

struct Line {
  int count;
  // How many keys the results have.
  int kept;
  Permutation results;

  __device__ void Place(int position, int rank) const {
    if (rank < kept) results.Place(position, position, rank);
  }
};

// The sum of a key's shares.
__device__ int SumOfShares(int share) {
  __shared__ int shares[kShares][kKeys];
  shares[threadIdx.y][threadIdx.x] = share;
  __syncthreads();
  int sum = 0;
#pragma unroll
  for (const auto& each : shares) sum += each[threadIdx.x];
  return sum;
}

template <typename T>
__global__ void __launch_bounds__(kTile)
    RankWithinTiles(const T* input, bool descending, Line line, SortedTiles<OrderKey<T>> sorted) {
  using Key = OrderKey<T>;
  __shared__ Key tile[kTile];
  const int start = blockIdx.x / kShares * kTile;
  const int length = min(kTile, line.count - start);
  // The padding is last among the largest keys.
  const int loaded = threadIdx.y * kKeys + threadIdx.x;
  tile[loaded] = loaded < length ? ToOrderKey(input[start + loaded], descending) : Key(~Key());
  __syncthreads();

  const int own = blockIdx.x % kShares * kKeys + threadIdx.x;
  const Key key = tile[own];
  int before = 0;
#pragma unroll 16
  for (int i = 0; i < kKeys; ++i) {
    const int other = threadIdx.y * kKeys + i;
    before += other < own ? tile[other] <= key : tile[other] < key;
  }
  const int rank = SumOfShares(before);
  if (threadIdx.y != 0 || own >= length) return;
  if (line.count <= kTile) return line.Place(own, rank);
  sorted.keys[start + rank] = key;
  sorted.positions[start + rank] = start + own;
}

// How many keys of a sorted tile are less than `key`, or with `ties` no greater.
template <typename Key>
__device__ int CountBefore(const Key* tile, int length, Key key, bool ties) {
  int count = 0;
#pragma unroll
  for (int step = kTile; step > 0; step /= 2) {
    if (count + step > length) continue;
    const Key other = tile[count + step - 1];
    if (other < key || (ties && other == key)) count += step;
  }
  return count;
}

template <typename Key>
__global__ void __launch_bounds__(kTile) RankAmongTiles(Line line, SortedTiles<Key> sorted) {
  const int at = blockIdx.x * kKeys + threadIdx.x;
  const Key key = sorted.keys[min(at, line.count - 1)];
  const int own_start = at / kTile * kTile;
  int before = 0;
  for (int start = threadIdx.y * kTile; start < line.count; start += kShares * kTile) {
    const int length = min(kTile, line.count - start);
    before += start == own_start ? at - start
                                 : CountBefore(sorted.keys + start, length, key, start < own_start);
  }
  const int rank = SumOfShares(before);
  if (threadIdx.y == 0 && at < line.count) line.Place(sorted.positions[at], rank);
}

}  // namespace

bool SortsByRanks(AxisLayout layout) {
  return layout.lines() == 1 && layout.length <= kMaxTiles * kTile;
}

int64_t RanksScratchBytes(const ArraySpec& keys) {
  ScratchCursor scratch;
  Dispatch<kOrderedTypes>(keys.dtype,
                          [&]<typename T>() { SortedTiles<OrderKey<T>>(keys.count(), scratch); });
  return scratch.used();
}

absl::Status SortByRanks(const CudaContext& cuda, const Sort& op, const KernelArgs& args) {
  const View& keys = args.operands[0];
  const Line line{static_cast<int>(keys.spec.count()),
                  static_cast<int>(args.results[0].spec.count()), Permutation(op, args)};
  const Grid grid{CeilDiv(line.count, kKeys), dim3(kKeys, kShares)};
  return Dispatch<kOrderedTypes>(keys.spec.dtype, [&]<typename T>() -> absl::Status {
    ScratchCursor scratch(args.scratch);
    const SortedTiles<OrderKey<T>> sorted(line.count, scratch);
    RETURN_IF_ERROR(
        Launch(cuda, grid, RankWithinTiles<T>, keys.as<const T>(), op.descending, line, sorted));
    if (line.count <= kTile) return absl::OkStatus();
    return Launch(cuda, grid, RankAmongTiles<OrderKey<T>>, line, sorted);
  });
}

}  // namespace gpulane
