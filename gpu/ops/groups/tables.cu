// A key's slot is its lowest bits. Each warp folds its share of the values into a table of its own
// in shared memory, 32 at a time and in a fixed order, and then the tables are folded together.
#include "gpu/ops/groups/tables.cuh"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/util_ptx.cuh>
#include <cuda/functional>

#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/segment/segment_tree.h"

namespace gpulane {

// It starts as zeros.
struct GroupTables::Findings {
  unsigned long long inverted_low;
  unsigned long long high;
  unsigned seen[kSlots];
};

namespace group_tables {

constexpr int kWarp = 32;
constexpr int kSlots = GroupTables::kSlots;
constexpr int kSlotBits = std::countr_zero(unsigned{kSlots});
constexpr TypeSet kIntegers = {TypeKind::kBool, TypeKind::kSigned, TypeKind::kUnsigned};

constexpr int kSurveyThreads = 256;
constexpr int kSurveyTile = 1 << 15;

// A warp takes enough values to repay its table, and there are no more than a large GPU runs at
// once.
constexpr int64_t kMinShare = 4 * kSlots;
constexpr int64_t kMaxWarps = 3072;
constexpr int kBatch = 8;

template <typename T>
__global__ void __launch_bounds__(kSurveyThreads)
    SurveyKeys(const T* keys, int64_t count, GroupTables::Findings* findings) {
  using Key = Unsigned<std::max<int>(sizeof(T), 4)>;
  __shared__ unsigned seen[kSlots];
  for (int slot = threadIdx.x; slot < kSlots; slot += kSurveyThreads) seen[slot] = 0;
  __syncthreads();
  const int64_t first = int64_t{blockIdx.x} * kSurveyTile;
  Key low = std::numeric_limits<Key>::max();
  Key high = 0;
  ForOwnElements(keys + first, min(int64_t{kSurveyTile}, count - first), [&](T element) {
    const Key key = ToOrderKey(element, false);
    low = min(low, key);
    high = max(high, key);
    atomicAdd(&seen[key % kSlots], 1);
  });
  using BlockReduce = cub::BlockReduce<Key, kSurveyThreads>;
  __shared__ typename BlockReduce::TempStorage storage[2];
  __shared__ bool narrow;
  low = BlockReduce(storage[0]).Reduce(low, cuda::minimum<>());
  high = BlockReduce(storage[1]).Reduce(high, cuda::maximum<>());
  if (threadIdx.x == 0) {
    atomicMax(&findings->inverted_low, ~uint64_t{low});
    atomicMax(&findings->high, high);
    narrow = high - low < kSlots;
  }
  __syncthreads();
  for (int slot = threadIdx.x; narrow && slot < kSlots; slot += kSurveyThreads) {
    if (seen[slot] != 0) findings->seen[slot] = 1;
  }
}

template <typename T>
__global__ void __launch_bounds__(kSlots)
    NumberKeys(const GroupTables::Findings* findings, uint64_t low, int* outputs, T* distinct,
               int64_t* count) {
  using BlockScan = cub::BlockScan<int, kSlots, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ BlockScan::TempStorage storage;
  const uint64_t key = low + threadIdx.x;
  const int seen = findings->seen[key % kSlots];
  int before = 0;
  BlockScan(storage).ExclusiveSum(seen, before);
  outputs[key % kSlots] = seen != 0 ? before : -1;
  if (seen != 0) distinct[before] = FromOrderKey<T>(key, false);
  if (threadIdx.x == kSlots - 1) *count = before + seen;
}

struct OwnNumber {
  __device__ void operator()(int slot) const { outputs[slot] = slot < count ? slot : -1; }

  int count;
  int* outputs;
};

// Keys of any integer type.
struct Slots {
  template <int kCount>
  __device__ void Load(const int64_t (&positions)[kCount], unsigned (&slots)[kCount]) const {
    const auto load = [&]<typename T>(T) {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        slots[i] = ToOrderKey(static_cast<const T*>(keys)[positions[i]], false) % kSlots;
    };
    // A wider sign is above the slot's bits.
    if (type.size == 8) return load(uint64_t{});
    if (type.size == 4) return load(uint32_t{});
    if (type.size == 2) return load(uint16_t{});
    if (type.kind == TypeKind::kBool) return load(Bool{});
    return type.kind == TypeKind::kSigned ? load(int8_t{}) : load(uint8_t{});
  }

  const void* keys;
  ElementType type;
};

// Gives the first of the lanes in `peers` the state of them all, by a tree.
template <typename Monoid, typename State>
__device__ State FoldPeers(State state, unsigned peers) {
  int rank = __popc(peers << (kWarp - 1 - threadIdx.x) << 1);
  unsigned later = peers & (~1U << threadIdx.x);
  for (; __any_sync(~0U, later != 0); rank /= 2) {
    const State next = cub::ShuffleIndex<kWarp>(state, (__ffs(later) - 1) & (kWarp - 1), ~0U);
    if (later != 0) state = Monoid::Combine(state, next);
    later &= ~__ballot_sync(~0U, rank % 2 != 0);
  }
  return state;
}

template <typename Monoid, typename Load>
__global__ void __launch_bounds__(kWarp) FoldShares(Slots keys, int64_t count, const int* outputs,
                                                    Load load, typename Monoid::State* states) {
  using State = Monoid::State;
  __shared__ State table[kSlots];
  for (int slot = threadIdx.x; slot < kSlots; slot += kWarp) table[slot] = Monoid::Identity();
  __syncwarp();
  constexpr int kRound = kBatch * kWarp;
  for (int64_t first = int64_t{blockIdx.x} * kRound; first < count; first += gridDim.x * kRound) {
    int64_t positions[kBatch];
    unsigned slots[kBatch];
    State own[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) positions[i] = min(first + i * kWarp + threadIdx.x, count - 1);
    keys.Load(positions, slots);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) own[i] = load(positions[i], positions[i], outputs[slots[i]]);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const bool inside = first + i * kWarp + threadIdx.x < count;
      const unsigned peers = cub::MatchAny<kSlotBits>(slots[i]);
      const State all = FoldPeers<Monoid>(inside ? own[i] : Monoid::Identity(), peers);
      if (threadIdx.x == __ffs(peers) - 1) table[slots[i]] = Monoid::Combine(table[slots[i]], all);
      __syncwarp();
    }
  }
  for (int slot = threadIdx.x; slot < kSlots; slot += kWarp)
    states[int64_t{blockIdx.x} * kSlots + slot] = table[slot];
}

// A warp for each slot.
template <typename Monoid, typename Finish>
__global__ void FoldTables(const typename Monoid::State* states, int tables, const int* outputs,
                           Finish finish) {
  const int slot = ThreadIndex() / kWarp;
  if (outputs[slot] < 0) return;
  auto state = Monoid::Identity();
#pragma unroll 8
  for (int table = threadIdx.x % kWarp; table < tables; table += kWarp)
    state = Monoid::Combine(state, states[table * kSlots + slot]);
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    state = Monoid::Combine(state, cub::ShuffleDown<kWarp>(state, distance, kWarp - 1, ~0U));
  if (threadIdx.x % kWarp == 0) finish(state, outputs[slot]);
}

}  // namespace group_tables

GroupTables::GroupTables(const CudaContext& cuda, const ArraySpec& values, ScratchCursor& scratch)
    : cuda_(cuda),
      warps_(std::min(CeilDiv(values.count(), group_tables::kMinShare), group_tables::kMaxWarps)),
      findings_(scratch.Take<Findings>(1)),
      outputs_(scratch.Take<int>(kSlots)),
      means_(scratch.Take<Complex<double>>(kSlots)),
      states_(scratch.Take<char>(warps_ * kSlots * MaxStateBytes(values.dtype))) {}

absl::StatusOr<GroupTables::Ends> GroupTables::Survey(const View& keys) const {
  using namespace group_tables;
  const int64_t count = keys.spec.count();
  RETURN_IF_ERROR(Clear(cuda_, findings_));
  RETURN_IF_ERROR(Dispatch<kIntegers>(keys.spec.dtype, [&]<typename T>() {
    return Launch(cuda_, {CeilDiv(count, kSurveyTile), dim3(kSurveyThreads)}, SurveyKeys<T>,
                  keys.as<const T>(), count, findings_);
  }));
  unsigned long long found[2] = {};
  RETURN_IF_ERROR(ReadBack(cuda_, &findings_->inverted_low, std::span(found)));
  return Ends{~found[0], found[1]};
}

absl::Status GroupTables::NumberDistinctKeys(Ends ends, const View& distinct,
                                             int64_t* count) const {
  return Dispatch<group_tables::kIntegers>(distinct.spec.dtype, [&]<typename T>() {
    return Launch(cuda_, {1, dim3(kSlots)}, group_tables::NumberKeys<T>, findings_, ends.low,
                  outputs_, distinct.as<T>(), count);
  });
}

absl::Status GroupTables::NumberFromZero(int count) const {
  return ForEachIndex(cuda_, kSlots, group_tables::OwnNumber{count, outputs_});
}

absl::Status GroupTables::Fold(const Reduce& reduction, const View& values, const View& keys,
                               void* results) const {
  using namespace group_tables;
  const Slots slots{keys.data, ElementType::Of(keys.spec.dtype)};
  const auto fold = [&]<typename Monoid, typename Load, typename Finish>(Load load, Finish finish) {
    auto* const states = static_cast<Monoid::State*>(states_);
    RETURN_IF_ERROR(Launch(cuda_, {warps_, dim3(kWarp)}, FoldShares<Monoid, Load>, slots,
                           values.spec.count(), outputs_, load, states));
    return Launch(cuda_, GridFor(kSlots * kWarp, 4 * kWarp), FoldTables<Monoid, Finish>, states,
                  warps_, outputs_, finish);
  };
  return Dispatch<kAnyType>(values.spec.dtype, [&]<typename T>() {
    return FoldGroups(reduction, values.as<const T>(), /*width=*/1, means_, results, fold);
  });
}

}  // namespace gpulane
