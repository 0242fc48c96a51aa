// A radix select. Histograms of one digit at a time narrow down the key of each line's last kept
// element. Then all elements below that threshold are collected, with the first few that equal it.
// A block covers one tile of one line, or in Narrow and SumTallies one line.
#include "gpu/ops/sort/select.cuh"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "gpu/array/order_key.h"

namespace gpulane {

struct Selection::Threshold {
  // Its digits so far.
  uint64_t key;
  // How many of the elements that have those are kept.
  int64_t ties;
};

struct Selection::Tally {
  int64_t below;
  int64_t equal;

  __device__ Tally operator+(const Tally& other) const {
    return {below + other.below, equal + other.equal};
  }
};

namespace radix_select {

using Memory = Selection::Memory;
using Tally = Selection::Tally;

constexpr int kThreads = 256;
constexpr int kItems = 8;
constexpr int kDigitBits = 11;
constexpr int kBins = kThreads * kItems;
static_assert(kBins == 1 << kDigitBits);
constexpr int kTile = 8 * kThreads * kItems;

// The keys of this block's tile.
template <typename T>
struct Tile {
  __device__ Tile(const Memory& m, const T* keys, bool descending)
      : line(blockIdx.x / static_cast<unsigned>(m.tiles)),
        stride(m.layout.inner),
        descending(descending) {
    const int64_t position = (blockIdx.x - line * m.tiles) * kTile;
    first = m.layout.LineStart(line) + position * stride;
    count = min(int64_t{kTile}, m.layout.length - position);
    elements = keys + first;
  }

  __device__ OrderKey<T> operator[](int i) const {
    return ToOrderKey(elements[i * stride], descending);
  }

  // Calls visit(key) for this thread's share, with kItems loads in flight.
  template <typename Visitor>
  __device__ void ForOwnKeys(Visitor visit) const {
    for (int at = threadIdx.x; at < count; at += kThreads * kItems) {
      T values[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        values[i] = elements[min(at + i * kThreads, count - 1) * stride];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (at + i * kThreads < count) visit(ToOrderKey(values[i], descending));
      }
    }
  }

  int64_t line;
  int64_t stride;
  bool descending;
  int64_t first;
  int count;
  const T* elements;
};

// Counts the digit at `shift` of the keys whose bits in `known` are the threshold's.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    CountDigits(Memory m, const T* keys, bool descending, OrderKey<T> known, int shift) {
  __shared__ unsigned bins[kBins];
  for (int bin = threadIdx.x; bin < kBins; bin += kThreads) bins[bin] = 0;
  __syncthreads();
  const Tile<T> tile(m, keys, descending);
  const auto prefix = static_cast<OrderKey<T>>(m.thresholds[tile.line].key);
  tile.ForOwnKeys([&](OrderKey<T> key) {
    if ((key & known) == prefix) atomicAdd(&bins[(key ^ prefix) >> shift], 1);
  });
  __syncthreads();
  for (int bin = threadIdx.x; bin < kBins; bin += kThreads) {
    if (bins[bin] > 0) atomicAdd(&m.histograms[tile.line * kBins + bin], bins[bin]);
  }
}

// Adds the digit of the last kept element to the threshold, and clears the histogram.
__global__ void __launch_bounds__(kThreads) Narrow(Memory m, bool first, int shift) {
  Selection::Threshold& threshold = m.thresholds[blockIdx.x];
  const int64_t wanted = first ? m.kept : threshold.ties;
  auto* bins = m.histograms + int64_t{blockIdx.x} * kBins + threadIdx.x * kItems;
  int64_t counts[kItems];
  int64_t before[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) counts[i] = std::exchange(bins[i], 0);
  using BlockScan = cub::BlockScan<int64_t, kThreads>;
  __shared__ BlockScan::TempStorage storage;
  BlockScan(storage).ExclusiveSum(counts, before);
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (before[i] < wanted && wanted <= before[i] + counts[i]) {
      threshold = {threshold.key | uint64_t{threadIdx.x * kItems + i} << shift, wanted - before[i]};
    }
  }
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
  tile.ForOwnKeys([&](OrderKey<T> key) { counts += Rank(key, threshold); });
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
__global__ void __launch_bounds__(kThreads) Collect(Memory m, const T* keys, bool descending) {
  const Tile<T> tile(m, keys, descending);
  const auto threshold = static_cast<OrderKey<T>>(m.thresholds[tile.line].key);
  const int64_t ties = m.thresholds[tile.line].ties;
  const auto kept_among = [=](Tally tally) { return tally.below + min(tally.equal, ties); };
  Tally before = m.tallies[blockIdx.x + tile.line];
  const int64_t end = kept_among(m.tallies[blockIdx.x + tile.line + 1]);

  using BlockScan = cub::BlockScan<unsigned, kThreads>;
  __shared__ BlockScan::TempStorage storage;
  // With few kept, most tiles have none and are never read.
  for (int at = threadIdx.x * kItems; kept_among(before) < end; at += kThreads * kItems) {
    unsigned ranks[kItems];
    unsigned earlier[kItems];
    unsigned total;
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      ranks[i] = at + i < tile.count ? Rank(tile[at + i], threshold) : 0;
    BlockScan(storage).ExclusiveSum(ranks, earlier, total);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Tally own = before + Unpack(earlier[i]);
      if (ranks[i] == 1 || (ranks[i] > 1 && own.equal < ties)) {
        m.offsets[tile.line * m.kept + kept_among(own)] = tile.first + (at + i) * tile.stride;
      }
    }
    before = before + Unpack(total);
    __syncthreads();
  }
}

template <typename T>
absl::Status Select(const CudaContext& cuda, const Memory& m, const T* keys, bool descending) {
  const int64_t lines = m.layout.lines();
  const Grid by_tile{lines * m.tiles, dim3(kThreads)};
  const Grid by_line{lines, dim3(kThreads)};
  RETURN_IF_ERROR(Clear(cuda, m.thresholds, lines));
  RETURN_IF_ERROR(Clear(cuda, m.histograms, lines * kBins));
  OrderKey<T> known = 0;
  for (int shift = 8 * sizeof(T); shift > 0; known = ~uint64_t{0} << shift) {
    shift = std::max(0, shift - kDigitBits);
    RETURN_IF_ERROR(Launch(cuda, by_tile, CountDigits<T>, m, keys, descending, known, shift));
    RETURN_IF_ERROR(Launch(cuda, by_line, Narrow, m, known == 0, shift));
  }
  RETURN_IF_ERROR(Launch(cuda, by_tile, TallyTiles<T>, m, keys, descending));
  RETURN_IF_ERROR(Launch(cuda, by_line, SumTallies, m));
  return Launch(cuda, by_tile, Collect<T>, m, keys, descending);
}

}  // namespace radix_select

bool Selection::Pays(AxisLayout layout, int64_t kept) {
  // A line's histogram should not be much larger than the line.
  return layout.length >= radix_select::kBins && kept <= layout.length / 4;
}

Selection::Selection(AxisLayout layout, int64_t kept, ScratchCursor& scratch)
    : memory_{layout, kept, CeilDiv(layout.length, radix_select::kTile)} {
  const int64_t lines = layout.lines();
  memory_.thresholds = scratch.Take<Threshold>(lines);
  memory_.histograms = scratch.Take<unsigned long long>(lines * radix_select::kBins);
  memory_.tallies = scratch.Take<Tally>(lines * (memory_.tiles + 1));
  memory_.offsets = scratch.Take<int64_t>(lines * kept);
}

absl::StatusOr<const int64_t*> Selection::Run(const CudaContext& cuda, const View& keys,
                                              bool descending) const {
  RETURN_IF_ERROR(Dispatch<kOrderedTypes>(keys.spec.dtype, [&]<typename T>() {
    return radix_select::Select(cuda, memory_, keys.as<const T>(), descending);
  }));
  return memory_.offsets;
}

}  // namespace gpulane
