// Short lines sort inside a block, by a bitonic network. Each key carries its position, which
// breaks ties and so makes the sort stable. A line is padded to a power of two, and a block takes
// as many as fill its tile.
//
// A thread holds kItems items and applies four of the network's stages to them in registers. Then
// the threads trade items through shared memory.
#include "gpu/ops/sort/cuda/rows.cuh"

#include <bit>

#include "gpu/array/divisor.h"
#include "gpu/array/order_key.h"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/sort/permutation.h"

namespace gpulane {
namespace bitonic {

constexpr int kItemBits = 4;
constexpr int kItems = 1 << kItemBits;
constexpr int kWarpBits = kItemBits + 5;

// For keys of up to 32 bits.
struct NarrowItem {
  static constexpr int kTileBits = 12;
  // With 2 on a multiprocessor, the top 10 of rows take a fifth longer on an H100.
  static constexpr int kResidentBlocks = 3;

  __device__ static NarrowItem Of(uint64_t key, int position) { return {key << 32 | position}; }
  __device__ int position() const { return static_cast<int>(bits); }

  uint64_t bits;
};

struct alignas(16) WideItem {
  static constexpr int kTileBits = 11;
  static constexpr int kResidentBlocks = 4;

  __device__ static WideItem Of(uint64_t key, int position) { return {key, position, 0}; }
  __device__ int position() const { return at; }

  uint64_t key;
  int at;
  // The compiler would copy padding byte by byte.
  int unused;
};

template <typename Item>
constexpr int kThreads = 1 << (Item::kTileBits - kItemBits);

struct Parameters {
  const void* keys;
  ElementType type;
  bool descending;
  AxisLayout layout;
  AxisLayout result;
  Divisor inner;
  // Of a padded line's length.
  int bits;
  Permutation permutation;
};

// Keeps threads in separate banks, however far apart their items are.
__device__ constexpr int Pad(int index) { return index + (index >> kItemBits); }

__device__ __forceinline__ void Order(WideItem& low, WideItem& high) {
  const auto whole = [](WideItem item) { return Unsigned<16>{item.key} << 32 | unsigned(item.at); };
  const bool swap = whole(high) < whole(low);
  const WideItem least = WideItem::Of(swap ? high.key : low.key, swap ? high.at : low.at);
  high = WideItem::Of(swap ? low.key : high.key, swap ? low.at : high.at);
  low = least;
}

// The compiler would compare twice, for a minimum and a maximum, and instructions bound the
// network.
__device__ __forceinline__ void Order(NarrowItem& low, NarrowItem& high) {
  const uint64_t least = min(low.bits, high.bits);
  high.bits ^= low.bits ^ least;
  low.bits = least;
}

// The last kStages stages of a merge. With kFirst they are all of its stages, of which the first
// compares each item with its mirror image.
template <int kStages, bool kFirst, typename Item>
__device__ __forceinline__ void ApplyStages(Item (&items)[kItems]) {
#pragma unroll
  for (int stage = kStages - 1; stage >= 0; --stage) {
    const int partner = kFirst && stage == kStages - 1 ? (2 << stage) - 1 : 1 << stage;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if ((i >> stage & 1) == 0) Order(items[i], items[i ^ partner]);
    }
  }
}

// Stages kTop - 1 down to 0 of the merge that makes sorted runs of 2^kLevel.
template <int kLevel, int kTop, typename Item>
__device__ __forceinline__ void Merge(Item* tile) {
  constexpr int kShift = kTop > kItemBits ? kTop - kItemBits : 0;
  constexpr int kLowBits = (1 << kShift) - 1;
  const int first = (threadIdx.x >> kShift << (kShift + kItemBits)) + (threadIdx.x & kLowBits);
  Item* lower = tile + Pad(first);
  Item* upper = tile + Pad(kTop == kLevel ? first ^ kLowBits : first);
  const auto place = [&](int i) -> Item& {
    return (i < kItems / 2 ? lower : upper)[Pad(i << kShift)];
  };

  kLevel > kWarpBits ? __syncthreads() : __syncwarp();
  Item items[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) items[i] = place(i);
  ApplyStages<kTop - kShift, kTop == kLevel>(items);
#pragma unroll
  for (int i = 0; i < kItems; ++i) place(i) = items[i];
  if constexpr (kShift > 0) Merge<kLevel, kShift>(tile);
}

template <int kLevel, typename Item>
__device__ __forceinline__ void MergeUpTo(int bits, Item* tile) {
  if constexpr (kLevel <= Item::kTileBits) {
    if (kLevel > bits) return;
    Merge<kLevel, kLevel>(tile);
    MergeUpTo<kLevel + 1>(bits, tile);
  }
}

template <typename Item>
__device__ void SortTile(int bits, Item* tile) {
  Item* own = tile + Pad(threadIdx.x * kItems);
  Item items[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) items[i] = own[i];
  if (bits >= 1) ApplyStages<1, true>(items);
  if (bits >= 2) ApplyStages<2, true>(items);
  if (bits >= 3) ApplyStages<3, true>(items);
  if (bits >= 4) ApplyStages<4, true>(items);
#pragma unroll
  for (int i = 0; i < kItems; ++i) own[i] = items[i];
  MergeUpTo<kItemBits + 1>(bits, tile);
}

// From sorted runs of kItems, keeps the least of each line: of every two runs the lower half, until
// one is left. Line i's are then run i.
template <typename Item>
__device__ void KeepLeast(int bits, Item* tile) {
#pragma unroll 1
  for (int runs = kThreads<Item> / 2; bits > kItemBits; --bits, runs /= 2) {
    const bool works = int(threadIdx.x) < runs;
    Item items[kItems];
    __syncthreads();
    if (works) {
      const Item* two = tile + Pad(2 * threadIdx.x * kItems);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        Item mirrored = two[Pad(2 * kItems - 1 - i)];
        Order(items[i] = two[i], mirrored);
      }
      ApplyStages<kItemBits, false>(items);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems && works; ++i) tile[Pad(threadIdx.x * kItems) + i] = items[i];
  }
}

// One of the tile's items, as global memory has it: neighbouring threads get neighbouring
// addresses.
template <typename Item>
struct Cell {
  // The tile has 2^bits items of each line.
  __device__ Cell(const Parameters& p, int bits, int index) {
    const int line_bits = Item::kTileBits - p.bits;
    const int row = p.layout.inner == 1 ? index >> bits : index & ((1 << line_bits) - 1);
    position = p.layout.inner == 1 ? index & ((1 << bits) - 1) : index >> line_bits;
    line = (int64_t{blockIdx.x} << line_bits) + row;
    slot = Pad((row << bits) + position);
    outer = p.layout.inner == 1 ? line : p.inner.Quotient(line);
  }

  // Of position `at` of its line.
  __device__ int64_t Offset(const AxisLayout& layout, int at) const {
    return line + (outer * (layout.length - 1) + at) * layout.inner;
  }

  __device__ bool Within(const AxisLayout& layout) const {
    return outer < layout.outer && position < layout.length;
  }

  int64_t line;
  int64_t outer;
  int position;
  int slot;
};

template <typename Bits>
__device__ uint64_t KeyOf(const Parameters& p, Bits bits) {
  if constexpr (sizeof(Bits) >= 4) {
    using Float = std::conditional_t<sizeof(Bits) == 4, float, double>;
    if (p.type.kind == TypeKind::kFloat)
      return ToOrderKey(std::bit_cast<Float>(bits), p.descending);
  }
  if constexpr (sizeof(Bits) == 2) {
    if (p.type.kind == TypeKind::kFloat16) return ToOrderKey(Float16{bits}, p.descending);
    if (p.type.kind == TypeKind::kBfloat16) return ToOrderKey(Bfloat16{bits}, p.descending);
  }
  if (p.type.kind == TypeKind::kBool) bits = bits != 0;
  return p.type.kind == TypeKind::kSigned
             ? ToOrderKey(static_cast<std::make_signed_t<Bits>>(bits), p.descending)
             : ToOrderKey(bits, p.descending);
}

template <typename Bits, typename Item>
__device__ void LoadTile(const Parameters& p, Item* tile) {
  constexpr int kAtOnce = 8;
#pragma unroll 1
  for (int first = 0; first < kItems; first += kAtOnce) {
    Bits keys[kAtOnce] = {};
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const Cell<Item> cell(p, p.bits, threadIdx.x + (first + i) * kThreads<Item>);
      if (!cell.Within(p.layout)) continue;
      keys[i] = static_cast<const Bits*>(p.keys)[cell.Offset(p.layout, cell.position)];
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const Cell<Item> cell(p, p.bits, threadIdx.x + (first + i) * kThreads<Item>);
      const uint64_t key = cell.position < p.layout.length ? KeyOf(p, keys[i]) : ~uint64_t{0};
      tile[cell.slot] = Item::Of(key, cell.position);
    }
  }
}

template <typename Item>
__global__ void __launch_bounds__(kThreads<Item>, Item::kResidentBlocks)
    SortLines(const __grid_constant__ Parameters p) {
  Item* tile = SharedMemory<Item>();
  if constexpr (std::is_same_v<Item, WideItem>) {
    LoadTile<uint64_t>(p, tile);
  } else if (p.type.size == 4) {
    LoadTile<uint32_t>(p, tile);
  } else {
    p.type.size == 2 ? LoadTile<uint16_t>(p, tile) : LoadTile<uint8_t>(p, tile);
  }
  __syncthreads();
  const int sorted_bits = p.result.length <= kItems ? min(p.bits, int{kItemBits}) : p.bits;
  SortTile(sorted_bits, tile);
  if (sorted_bits < p.bits) KeepLeast(p.bits, tile);
  __syncthreads();
#pragma unroll 4
  for (int i = threadIdx.x; i < 1 << (Item::kTileBits - p.bits + sorted_bits);
       i += kThreads<Item>) {
    const Cell<Item> cell(p, sorted_bits, i);
    if (!cell.Within(p.result)) continue;
    const int position = tile[cell.slot].position();
    p.permutation.Place(cell.Offset(p.layout, position), position,
                        cell.Offset(p.result, cell.position));
  }
}

template <typename Item>
absl::Status SortAs(const CudaContext& cuda, const Parameters& p) {
  const Grid grid{CeilDiv(p.layout.lines(), 1 << (Item::kTileBits - p.bits)), dim3(kThreads<Item>),
                  (kItems + 1) * kThreads<Item> * sizeof(Item)};
  return Launch(cuda, grid, SortLines<Item>, p);
}

}  // namespace bitonic

using bitonic::NarrowItem;
using bitonic::WideItem;

bool SortsInBlock(const ArraySpec& keys, AxisLayout layout) {
  const int size = SizeOf(keys.dtype);
  const int64_t tile = 1 << (size == 8 ? WideItem::kTileBits : NarrowItem::kTileBits);
  // One pass by digits is quicker for so many bytes.
  if (size == 1 && layout.inner == 1 && layout.length > 1024) return false;
  // Of columns, a tile has to take half a sector of each row, or all of the row.
  const int64_t lines = std::min<int64_t>(layout.inner, 16 / size);
  return layout.length <= tile / static_cast<int64_t>(std::bit_ceil<uint64_t>(lines));
}

absl::Status SortInBlocks(const CudaContext& cuda, const Sort& op, const KernelArgs& args) {
  const View& keys = args.operands[0];
  const AxisLayout layout = LayoutAround(keys.spec, op.axis);
  const bitonic::Parameters p{.keys = keys.data,
                              .type = ElementType::Of(keys.spec.dtype),
                              .descending = op.descending,
                              .layout = layout,
                              .result = LayoutAround(args.results[0].spec, op.axis),
                              .inner = Divisor(layout.inner),
                              .bits = std::bit_width(static_cast<uint64_t>(layout.length - 1)),
                              .permutation = Permutation(op, args)};
  return p.type.size == 8 ? bitonic::SortAs<WideItem>(cuda, p)
                          : bitonic::SortAs<NarrowItem>(cuda, p);
}

}  // namespace gpulane
