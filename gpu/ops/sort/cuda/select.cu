// A radix select. Histograms of one digit at a time narrow down the key of each line's last kept
// element. Then all elements below that threshold are collected, with the first few that equal it.
// A block covers one tile of one line, or in FindBound, Narrow and SumTallies one line.
//
// For few kept elements, a first pass finds the least key of each short run. Those bound the
// threshold, and the other passes read only the runs that reach below that bound.
#include "gpu/ops/sort/cuda/select.cuh"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "gpu/array/divisor.h"
#include "gpu/array/order_key.h"
#include "gpu/ops/sort/permutation.h"

namespace gpulane {
namespace radix_select {

struct Threshold {
  // Its digits so far.
  uint64_t key;
  // How many of the elements that have those are kept.
  int64_t ties;
  // With Memory::least, no kept key is larger.
  uint64_t bound;
};

struct Tally {
  int64_t below;
  int64_t equal;

  __device__ Tally operator+(const Tally& other) const {
    return {below + other.below, equal + other.equal};
  }
};

// What the kernels share.
struct Memory {
  int64_t lines;
  int64_t length;
  int64_t kept;
  int64_t tiles;
  Threshold* thresholds;
  unsigned long long* histograms;
  Tally* tallies;
  // Of the kept elements: line by line, and within a line in their first order.
  int64_t* offsets;
  // The least key of each run of each tile, or null if few runs could be ruled out by that.
  uint64_t* least;
};

constexpr int kThreads = 256;
constexpr int kItems = 8;
constexpr int kDigitBits = 11;
constexpr int kBins = kThreads * kItems;
static_assert(kBins == 1 << kDigitBits);
constexpr int kWarps = kThreads / kWarp;
// A warp reads a run at once, and a tile has one for each bit of a word.
constexpr int kRun = 16 * kWarp;
constexpr int kRuns = 32;
constexpr int kTile = kRuns * kRun;

// The keys of this block's tile.
template <typename T>
struct Tile {
  __device__ Tile(const Memory& m, const T* keys, bool descending)
      : line(blockIdx.x / static_cast<unsigned>(m.tiles)), descending(descending) {
    const int64_t position = (blockIdx.x - line * m.tiles) * kTile;
    first = line * m.length + position;
    count = min(int64_t{kTile}, m.length - position);
    elements = keys + first;
  }

  __device__ OrderKey<T> operator[](int i) const { return ToOrderKey(elements[i], descending); }

  // A bit for each run that may have a kept key. Whole warps call it.
  __device__ unsigned LiveRuns(const Memory& m) const {
    const int run = threadIdx.x % kWarp;
    const bool live = run * kRun < count &&
                      (m.least == nullptr ||
                       m.least[int64_t{blockIdx.x} * kRuns + run] <= m.thresholds[line].bound);
    return __ballot_sync(~0U, live);
  }

  // Calls visit(key) for this thread's share of a run that has any, with all of its loads in
  // flight.
  template <typename Visitor>
  __device__ void ForOwnKeysOf(int run, Visitor visit) const {
    const int at = run * kRun + threadIdx.x % kWarp;
    T values[kRun / kWarp];
    const auto read = [&](auto element, auto inside) {
#pragma unroll
      for (int i = 0; i < kRun / kWarp; ++i) values[i] = element(i * kWarp);
#pragma unroll
      for (int i = 0; i < kRun / kWarp; ++i) {
        if (inside(i * kWarp)) visit(ToOrderKey(values[i], descending));
      }
    };
    if ((run + 1) * kRun <= count)
      return read([from = elements + at](int i) { return from[i]; }, [](int) { return true; });
    read([&](int i) { return elements[min(at + i, count - 1)]; },
         [&](int i) { return at + i < count; });
  }

  template <typename Visitor>
  __device__ void ForOwnKeys(unsigned live, Visitor visit) const {
#pragma unroll 1
    for (int run = threadIdx.x / kWarp; run < kRuns; run += kWarps) {
      if ((live >> run & 1) != 0) ForOwnKeysOf(run, visit);
    }
  }

  int64_t line;
  bool descending;
  int64_t first;
  int count;
  const T* elements;
};

// It also deals the runs of a line to the bins of its histogram, which get their least key,
// inverted.
template <typename T>
__global__ void __launch_bounds__(kThreads) FindLeast(Memory m, const T* keys, bool descending) {
  using Key = Unsigned<std::max<int>(sizeof(T), 4)>;
  using WarpReduce = cub::WarpReduce<Key>;
  __shared__ typename WarpReduce::TempStorage storage[kWarps];
  const Tile<T> tile(m, keys, descending);
#pragma unroll 1
  for (int run = threadIdx.x / kWarp; run * kRun < tile.count; run += kWarps) {
    Key least = kLargestKey<T>;
    tile.ForOwnKeysOf(run, [&](Key key) { least = min(least, key); });
    least = WarpReduce(storage[threadIdx.x / kWarp]).Reduce(least, cuda::minimum<>());
    if (threadIdx.x % kWarp != 0) continue;
    const uint64_t index = uint64_t{blockIdx.x} * kRuns + run;
    m.least[index] = least;
    atomicMax(&m.histograms[tile.line * kBins + index % kBins], ~uint64_t{least});
  }
}

// Those bins have keys of separate elements, so the `kept`-th least of them is a bound. This finds
// it bit by bit, and clears the histogram.
__global__ void __launch_bounds__(kThreads) FindBound(Memory m, int bits) {
  uint64_t keys[kItems];
  auto* const bins = m.histograms + int64_t{blockIdx.x} * kBins + threadIdx.x;
#pragma unroll
  for (int i = 0; i < kItems; ++i) keys[i] = ~std::exchange(bins[i * kThreads], 0);
  uint64_t bound = 0;
  for (uint64_t bit = uint64_t{1} << (bits - 1); bit != 0; bit /= 2) {
    int below = 0;
#pragma unroll
    for (const uint64_t key : keys) below += __syncthreads_count(key < bound + bit);
    if (below < m.kept) bound += bit;
  }
  if (threadIdx.x == 0) m.thresholds[blockIdx.x].bound = bound;
}

// Adds the digit of the last kept element to the block's threshold, and clears its histogram.
template <typename Count>
__device__ void AddDigit(const Memory& m, Count* histogram, bool first, int shift) {
  Threshold& threshold = m.thresholds[blockIdx.x];
  const Count wanted = first ? m.kept : threshold.ties;
  Count* const bins = histogram + threadIdx.x * kItems;
  Count counts[kItems];
  Count before[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) counts[i] = bins[i];
  using BlockScan = cub::BlockScan<Count, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename BlockScan::TempStorage storage;
  BlockScan(storage).ExclusiveSum(counts, before);
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (counts[i] != 0) bins[i] = 0;
    if (before[i] < wanted && wanted <= before[i] + counts[i]) {
      threshold.key |= uint64_t{threadIdx.x * kItems + i} << shift;
      threshold.ties = wanted - before[i];
    }
  }
}

// Counts the digit at `shift` of the keys whose bits in `known` are the threshold's. A block that
// has a whole line also does the work of Narrow.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    CountDigits(Memory m, const T* keys, bool descending, OrderKey<T> known, int shift) {
  const Tile<T> tile(m, keys, descending);
  const unsigned live = tile.LiveRuns(m);
  if (live == 0) return;
  __shared__ unsigned bins[kBins];
  for (int bin = threadIdx.x; bin < kBins; bin += kThreads) bins[bin] = 0;
  __syncthreads();
  const auto prefix = static_cast<OrderKey<T>>(m.thresholds[tile.line].key);
  tile.ForOwnKeys(live, [&](OrderKey<T> key) {
    if ((key & known) == prefix) atomicAdd(&bins[(key ^ prefix) >> shift], 1);
  });
  __syncthreads();
  if (m.tiles == 1) return AddDigit(m, bins, known == 0, shift);
  for (int bin = threadIdx.x; bin < kBins; bin += kThreads) {
    if (bins[bin] > 0) atomicAdd(&m.histograms[tile.line * kBins + bin], bins[bin]);
  }
}

__global__ void __launch_bounds__(kThreads) Narrow(Memory m, bool first, int shift) {
  AddDigit(m, m.histograms + int64_t{blockIdx.x} * kBins, first, shift);
}

// A tile's two counts fit one word, the equal keys' in its upper half.
template <typename Key>
__device__ unsigned Rank(Key key, Key threshold) {
  return key < threshold ? 1 : key == threshold ? 1 << 16 : 0;
}
__device__ Tally Unpack(unsigned counts) { return {counts & 0xffff, counts >> 16}; }

// Each line has one tally more than it has tiles, for its total.
template <typename T>
__global__ void __launch_bounds__(kThreads) TallyTiles(Memory m, const T* keys, bool descending) {
  const Tile<T> tile(m, keys, descending);
  const auto threshold = static_cast<OrderKey<T>>(m.thresholds[tile.line].key);
  unsigned counts = 0;
  tile.ForOwnKeys(tile.LiveRuns(m), [&](OrderKey<T> key) { counts += Rank(key, threshold); });
  using BlockReduce = cub::BlockReduce<unsigned, kThreads>;
  __shared__ BlockReduce::TempStorage storage;
  counts = BlockReduce(storage).Sum(counts);
  if (threadIdx.x == 0) m.tallies[blockIdx.x + tile.line] = Unpack(counts);
}

// Replaces each tally with the sum of those before it. A thread takes a run of them.
__global__ void __launch_bounds__(kThreads) SumTallies(Memory m) {
  Tally* tallies = m.tallies + blockIdx.x * (m.tiles + 1);
  const int64_t share = CeilDiv(m.tiles, kThreads);
  const int64_t begin = threadIdx.x * share;
  const int64_t end = min(begin + share, m.tiles);
  Tally sum = {};
  for (int64_t i = begin; i < end; ++i) sum = sum + tallies[i];
  using BlockScan = cub::BlockScan<Tally, kThreads>;
  __shared__ BlockScan::TempStorage storage;
  Tally total;
  BlockScan(storage).ExclusiveSum(sum, sum, total);
  for (int64_t i = begin; i < end; ++i) sum = sum + std::exchange(tallies[i], sum);
  if (threadIdx.x == 0) tallies[m.tiles] = total;
}

template <typename T>
__global__ void __launch_bounds__(kThreads)
    Collect(Memory m, const T* keys, bool descending, T* collected) {
  const Tile<T> tile(m, keys, descending);
  const auto threshold = static_cast<OrderKey<T>>(m.thresholds[tile.line].key);
  const int64_t ties = m.thresholds[tile.line].ties;
  const auto kept_among = [=](Tally tally) { return tally.below + min(tally.equal, ties); };
  Tally before = m.tallies[blockIdx.x + tile.line];
  const int64_t end = kept_among(m.tallies[blockIdx.x + tile.line + 1]);

  using BlockScan = cub::BlockScan<unsigned, kThreads>;
  __shared__ BlockScan::TempStorage storage;
  const unsigned live = tile.LiveRuns(m);
  // With few kept, most tiles have none and are never read.
  for (int at = threadIdx.x * kItems; kept_among(before) < end; at += kThreads * kItems) {
    const int count = (live >> at / kRun & 1) != 0 ? tile.count : 0;
    unsigned ranks[kItems];
    unsigned earlier[kItems];
    unsigned total;
#pragma unroll
    for (int i = 0; i < kItems; ++i) ranks[i] = at + i < count ? Rank(tile[at + i], threshold) : 0;
    BlockScan(storage).ExclusiveSum(ranks, earlier, total);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Tally own = before + Unpack(earlier[i]);
      if (ranks[i] == 1 || (ranks[i] > 1 && own.equal < ties)) {
        const int64_t place = tile.line * m.kept + kept_among(own);
        m.offsets[place] = tile.first + at + i;
        collected[place] = tile.elements[at + i];
      }
    }
    before = before + Unpack(total);
    __syncthreads();
  }
}

template <typename T>
absl::Status Select(const CudaContext& cuda, const Memory& m, const T* keys, bool descending,
                    T* collected) {
  const int64_t lines = m.lines;
  const Grid by_tile{lines * m.tiles, dim3(kThreads)};
  const Grid by_line{lines, dim3(kThreads)};
  RETURN_IF_ERROR(Clear(cuda, m.thresholds, lines));
  if (m.tiles > 1) RETURN_IF_ERROR(Clear(cuda, m.histograms, lines * kBins));
  if (m.least != nullptr) {
    RETURN_IF_ERROR(Launch(cuda, by_tile, FindLeast<T>, m, keys, descending));
    RETURN_IF_ERROR(Launch(cuda, by_line, FindBound, m, 8 * int{sizeof(T)}));
  }
  OrderKey<T> known = 0;
  for (int shift = 8 * sizeof(T); shift > 0; known = ~uint64_t{0} << shift) {
    shift = std::max(0, shift - kDigitBits);
    RETURN_IF_ERROR(Launch(cuda, by_tile, CountDigits<T>, m, keys, descending, known, shift));
    if (m.tiles > 1) RETURN_IF_ERROR(Launch(cuda, by_line, Narrow, m, known == 0, shift));
  }
  RETURN_IF_ERROR(Launch(cuda, by_tile, TallyTiles<T>, m, keys, descending));
  RETURN_IF_ERROR(Launch(cuda, by_line, SumTallies, m));
  return Launch(cuda, by_tile, Collect<T>, m, keys, descending, collected);
}

// Writes one place of the results, given the order of the kept elements.
struct PlaceKept {
  __device__ void operator()(int64_t to) const {
    const int64_t line = kept.Quotient(to);
    const int64_t from = offsets[line * kept.value() + order[to]];
    results.Place(from, from - line * length, to);
  }

  Divisor kept;
  int64_t length;
  const int64_t* offsets;
  const int64_t* order;
  Permutation results;
};

absl::Status SelectAndSort(Stages<CudaContext>& stages, const Sort& op, const KernelArgs& args) {
  const View& keys = args.operands[0];
  const AxisLayout layout = LayoutAround(keys.spec, op.axis);
  const int64_t lines = layout.outer;
  Memory m{lines, layout.length, op.top, CeilDiv(layout.length, kTile)};
  m.thresholds = stages.NewTable<Threshold>(lines);
  m.histograms = stages.NewTable<unsigned long long>(m.tiles > 1 ? lines * kBins : 0);
  m.tallies = stages.NewTable<Tally>(lines * (m.tiles + 1));
  m.offsets = stages.NewTable<int64_t>(lines * m.kept);
  if (m.tiles > 1 && 2 * m.kept <= std::min<int64_t>(m.length / kRun, kBins))
    m.least = stages.NewTable<uint64_t>(lines * m.tiles * kRuns);
  const View collected = stages.NewArray({keys.spec.dtype, {lines, m.kept}});
  const View order = stages.NewArray({DType::kInt64, collected.spec.shape});

  RETURN_IF_ERROR(stages.Queue([&] {
    return Dispatch<kOrderedTypes>(keys.spec.dtype, [&]<typename T>() {
      return Select(stages.context(), m, keys.as<const T>(), op.descending, collected.as<T>());
    });
  }));
  RETURN_IF_ERROR(stages.Do(Sort{.descending = op.descending, .sorted = false, .indices = true},
                            {collected}, {order}));
  return stages.Each(order.spec.count(), PlaceKept{Divisor(m.kept), m.length, m.offsets,
                                                   order.as<int64_t>(), Permutation(op, args)});
}

}  // namespace radix_select

bool SelectionPays(AxisLayout layout, int64_t kept) {
  // A line's histogram should not be much larger than the line.
  return layout.length >= radix_select::kBins && kept <= layout.length / 4;
}

absl::Status SortSelected(Stages<CudaContext>& stages, const Sort& op, const KernelArgs& args) {
  return radix_select::SelectAndSort(stages, op, args);
}

}  // namespace gpulane
