// A radix sort that keeps each row apart, from the lowest digit up. For each digit, blocks count
// their tiles, a scan of the counts in the order [row, digit, tile] tells where each tile's share
// of a digit goes, and blocks deal their tiles out. The elements move as they are, so they keep
// their bits.
#include "gpu/ops/sort/cuda/digits.cuh"

#include <cub/block/block_scan.cuh>
#include <cub/util_ptx.cuh>

#include "gpu/array/divisor.h"
#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/scan/scan.h"
#include "gpu/ops/sort/cuda/coding.cuh"
#include "gpu/ops/sort/permutation.h"

namespace gpulane {
namespace by_digits {

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;
// A thread for each digit.
constexpr int kThreads = kDigits;
constexpr int kWarps = kThreads / kWarp;
constexpr int kItems = 16;
constexpr int kTile = kThreads * kItems;

// A Position counts along a row.
template <typename T, typename Position>
struct Pass {
  __device__ unsigned DigitOf(T key) const { return encode(key) >> shift & (kDigits - 1); }

  Encode<T> encode;
  int shift;
  int64_t length;
  // Of a row.
  ShortDivisor tiles;
  const T* keys;
  // Null in the first pass.
  const Position* positions;
  // Each is null if it is not wanted. A row keeps its first `kept` there.
  T* next_keys;
  Position* next_positions;
  Position kept;
  // In the last pass, the positions give the indices and the payload.
  bool last;
  Permutation results;
};

struct Tile {
  template <typename T, typename Position>
  __device__ explicit Tile(const Pass<T, Position>& pass) : row(blockIdx.x) {
    const int number = pass.tiles.Split(row);
    position = int64_t{kTile} * number;
    first = row * pass.length + position;
    count = min(pass.length - position, int64_t{kTile});
    own_count = (int64_t{row} * kDigits + threadIdx.x) * pass.tiles.value() + number;
  }

  int row;
  int64_t position;
  int64_t first;
  int count;
  // Where the count of this thread's digit lies.
  int64_t own_count;
};

template <typename T, typename Position>
__global__ void __launch_bounds__(kThreads)
    Count(const __grid_constant__ Pass<T, Position> pass, uint16_t* counts) {
  __shared__ unsigned found[kDigits];
  const Tile tile(pass);
  found[threadIdx.x] = 0;
  __syncthreads();
  ForOwnElements(pass.keys + tile.first, tile.count,
                 [&](T key) { atomicAdd(&found[pass.DigitOf(key)], 1); });
  __syncthreads();
  counts[tile.own_count] = found[threadIdx.x];
}

// A warp has a stretch of the tile, of which this is a thread's i-th.
__device__ int OwnItem(int i) {
  return (threadIdx.x / kWarp * kItems + i) * kWarp + threadIdx.x % kWarp;
}

// Replaces each item's digit with its place in a stable sort of the tile, and gives the place where
// this thread's digit begins.
__device__ __forceinline__ int Rank(int (&items)[kItems]) {
  using BlockScan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ BlockScan::TempStorage storage;
  __shared__ int before[kWarps][kDigits];
  int* const in_warp = before[threadIdx.x / kWarp];
  const unsigned earlier_lanes = (1U << threadIdx.x % kWarp) - 1;
  for (auto& of_warp : before) of_warp[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (int& item : items) {
    const int digit = item;
    const unsigned peers = cub::MatchAny<kDigitBits>(digit);
    const int rank = in_warp[digit] + __popc(peers & earlier_lanes);
    __syncwarp();
    if ((peers & earlier_lanes) == 0) in_warp[digit] = rank + __popc(peers);
    __syncwarp();
    item = rank * kDigits + digit;
  }
  __syncthreads();
  int total = 0;
  for (auto& of_warp : before) total += std::exchange(of_warp[threadIdx.x], total);
  int start;
  BlockScan(storage).ExclusiveSum(total, start);
  for (auto& of_warp : before) of_warp[threadIdx.x] += start;
  __syncthreads();
#pragma unroll
  for (int& item : items) item = (item >> kDigitBits) + in_warp[item & (kDigits - 1)];
  return start;
}

// The tile is sorted in shared memory first, so that neighbouring threads write to neighbouring
// addresses.
template <typename T, typename Position, bool kPositions>
__global__ void __launch_bounds__(kThreads, sizeof(T) + sizeof(Position) > 8 ? 2 : 3)
    Deal(const __grid_constant__ Pass<T, Position> pass, const uint64_t* offsets) {
  __shared__ Unsigned<std::max(sizeof(T), sizeof(Position))> sorted[kTile];
  // From a place in the sorted tile to one in the row.
  __shared__ Position shifts[kDigits];
  const Tile tile(pass);
  const auto offset = static_cast<Position>(offsets[tile.own_count] - tile.row * pass.length);
  T keys[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i)
    keys[i] = pass.keys[tile.first + min(OwnItem(i), tile.count - 1)];
  // Items past the tile's end have the last digit, and so stay at the end.
  int places[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i)
    places[i] = OwnItem(i) < tile.count ? pass.DigitOf(keys[i]) : kDigits - 1;
  shifts[threadIdx.x] = offset - Rank(places);
#pragma unroll
  for (int i = 0; i < kItems; ++i) sorted[places[i]] = std::bit_cast<Unsigned<sizeof(T)>>(keys[i]);
  Position positions[kItems];
#pragma unroll
  for (int i = 0; kPositions && i < kItems; ++i) {
    const int own = min(OwnItem(i), tile.count - 1);
    positions[i] =
        pass.positions != nullptr ? pass.positions[tile.first + own] : tile.position + own;
  }
  __syncthreads();

  const int64_t row = int64_t{tile.row} * pass.kept;
  Position targets[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int place = i * kThreads + threadIdx.x;
    const auto key = std::bit_cast<T>(static_cast<Unsigned<sizeof(T)>>(sorted[place]));
    targets[i] = place < tile.count ? place + shifts[pass.DigitOf(key)] : ~Position{0};
    if (pass.next_keys != nullptr && targets[i] < pass.kept) pass.next_keys[row + targets[i]] = key;
  }
  if constexpr (kPositions) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) sorted[places[i]] = positions[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (targets[i] >= pass.kept) continue;
      const auto position = static_cast<Position>(sorted[i * kThreads + threadIdx.x]);
      if (pass.last) {
        pass.results.PlaceBesideKey(tile.row * pass.length + position, position, row + targets[i]);
      } else {
        pass.next_positions[row + targets[i]] = position;
      }
    }
  }
}

template <typename T, typename Position>
absl::Status SortRows(Stages<CudaContext>& stages, const Sort& op, const KernelArgs& args) {
  const CudaContext& cuda = stages.context();
  const View& input = args.operands[0];
  const AxisLayout layout = LayoutAround(input.spec, op.axis);
  const int64_t tiles = CeilDiv(layout.length, kTile);
  const Grid grid{layout.outer * tiles, dim3(kThreads)};
  const View counts = stages.NewArray({DType::kUint16, {grid.blocks * kDigits}});
  const View offsets = stages.NewArray({DType::kUint64, counts.spec.shape});
  const bool tracks = op.indices || args.operands.size() > 1;
  const auto kernel = tracks ? Deal<T, Position, true> : Deal<T, Position, false>;
  // Between two passes, the elements lie in one of these and then in the other.
  T* keys[2] = {};
  Position* positions[2] = {};
  for (int i = 0; i < std::min<int>(sizeof(T) - 1, 2); ++i) {
    keys[i] = stages.NewTable<T>(input.spec.count());
    if (tracks) positions[i] = stages.NewTable<Position>(input.spec.count());
  }

  Pass<T, Position> pass{.encode = {{op.descending}},
                         .length = layout.length,
                         .tiles = ShortDivisor(static_cast<int>(tiles)),
                         .keys = input.as<const T>(),
                         .kept = static_cast<Position>(layout.length),
                         .results = Permutation(op, args)};
  RETURN_IF_ERROR(stages.Queue([&]() -> absl::Status {
    ASSIGN_OR_RETURN(pass.encode.coding, Coding<T>::For(cuda, op, input, offsets.data));
    // Signed integers come as unsigned ones, whose order keys differ in the highest bit.
    if (IsSigned(input.spec.dtype)) pass.encode.coding.base ^= kSignBit<T>;
    return absl::OkStatus();
  }));
  for (int turn = 0; !pass.last; pass.shift += kDigitBits, turn ^= 1) {
    pass.last = pass.shift + kDigitBits >= pass.encode.coding.bits;
    pass.next_keys = !pass.last ? keys[turn] : op.sorted ? args.results[0].as<T>() : nullptr;
    pass.next_positions = positions[turn];
    if (pass.last) pass.kept = std::min(op.top, layout.length);
    RETURN_IF_ERROR(stages.Queue(
        [&] { return Launch(cuda, grid, Count<T, Position>, pass, counts.as<uint16_t>()); }));
    RETURN_IF_ERROR(stages.Do(Scan{.exclusive = true}, {counts}, {offsets}));
    RETURN_IF_ERROR(stages.Queue(
        [&] { return Launch(cuda, grid, kernel, pass, offsets.as<const uint64_t>()); }));
    pass.keys = pass.next_keys;
    pass.positions = pass.next_positions;
  }
  return absl::OkStatus();
}

}  // namespace by_digits

absl::Status SortRowsByDigits(Stages<CudaContext>& stages, const Sort& op, const KernelArgs& args) {
  const ArraySpec& keys = args.operands[0].spec;
  const bool huge = LayoutAround(keys, op.axis).length > std::numeric_limits<uint32_t>::max();
  return Dispatch<kOrderedTypes>(keys.dtype, [&]<typename T>() {
    using Key = std::conditional_t<std::is_integral_v<T>, Unsigned<sizeof(T)>, T>;
    return (huge ? by_digits::SortRows<Key, uint64_t>
                 : by_digits::SortRows<Key, uint32_t>)(stages, op, args);
  });
}

}  // namespace gpulane
