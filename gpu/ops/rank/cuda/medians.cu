// Medians of the usual small boxes, by sorting networks that neighbouring outputs share.
//
// A thread has a strip of outputs along the first axis of the box. Across that, the box has slices.
// Each is sorted once, and merged with its neighbour once. Two outputs have all of their slices in
// common but one, so those are merged once too, as far as the median can depend on them.
#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "gpu/ops/rank/cuda/kernels.cuh"
#include "gpu/ops/rank/networks.h"

namespace gpulane {
namespace {

constexpr int kStripThreads = 128;

// A thread computes so many outputs at once, and goes on for a few rounds if enough threads remain.
constexpr int kRound = 8;
constexpr int64_t kMaxRounds = 8;
constexpr int64_t kEnoughThreads = 1 << 19;

// The box is on the axes 1, `middle` and `last` of the window, as far as it has those.
struct MedianGrid {
  Window window;
  int middle;
  int last;
  int strip_length;
  // Threads along each axis.
  AxisLengths counts;
  int64_t threads;
};

// Loads the slices of one thread's strip, in their order.
template <typename Bits, int kRows, int kColumns>
class SliceReader {
 public:
  using Key = KeyArrays<Bits>::Key;
  using Slice = std::array<Key, size_t{kRows} * kColumns>;

  __device__ __forceinline__ SliceReader(const MedianGrid& grid, const KeyArrays<Bits>& arrays,
                                         int64_t index)
      : window_(grid.window), arrays_(arrays), group_(arrays.input) {
    int64_t row = 0;
    int64_t column = 0;
    int64_t batch = 0;
    for (int a = window_.rank - 1; a >= 0; --a) {
      const WindowAxis& axis = window_.axes[a];
      const int64_t position =
          axis.part.begin + grid.counts[a].Split(index) * (a == 1 ? grid.strip_length : 1);
      first_output_ += position * axis.output_stride;
      if (a == 0) group_ += position * axis.input_stride;
      if (a == 1) next_ = position + axis.origin;
      if (a == grid.middle) row = position + axis.origin;
      if (a == grid.last) column = position + axis.origin;
      if (a > 1 && axis.taps == 1) batch += position * axis.input_stride;
    }
#pragma unroll
    for (int i = 0; i < kRows * kColumns; ++i) {
      const int64_t offset = Combine(
          kRows > 1 ? window_.axes[grid.middle].Locate(row + i / kColumns, window_.boundary) : 0,
          kColumns > 1 ? window_.axes[grid.last].Locate(column + i % kColumns, window_.boundary)
                       : 0);
      within_[i] = static_cast<unsigned>(offset == kOutside ? 0 : (batch + offset) * sizeof(Bits));
      beside_ |= (offset == kOutside ? 1U : 0U) << i;
    }
  }

  // Before the first Read(): the strip's first output, in the result and along its axis.
  __device__ int64_t first_output() const { return first_output_; }
  __device__ int64_t first_position() const { return next_ - window_.axes[1].origin; }

  // The next kCount, each sorted.
  template <int kCount>
  __device__ __forceinline__ void Read(Slice* slices) {
    const WindowAxis& axis = window_.axes[1];
    if (next_ >= 0 && next_ + kCount <= axis.length && beside_ == 0) {
      const Bits* start = group_ + next_ * axis.input_stride;
#pragma unroll
      for (int s = 0; s < kCount; ++s, start += axis.input_stride) {
#pragma unroll
        for (int i = 0; i < kSize; ++i) slices[s][i] = Load(start, i);
      }
    } else {
#pragma unroll
      for (int s = 0; s < kCount; ++s) {
        const int64_t offset = axis.Locate(next_ + s, window_.boundary);
#pragma unroll
        for (int i = 0; i < kSize; ++i) {
          const bool outside = offset == kOutside || (beside_ >> i & 1) != 0;
          slices[s][i] = outside ? arrays_.outside : Load(group_ + offset, i);
        }
      }
    }
    next_ += kCount;
#pragma unroll
    for (int s = 0; s < kCount; ++s) slices[s] = networks::Sort(slices[s]);
  }

 private:
  static constexpr int kSize = kRows * kColumns;

  __device__ __forceinline__ Key Load(const Bits* slice, int i) const {
    return arrays_.codec.Ascending(
        *reinterpret_cast<const Bits*>(reinterpret_cast<const char*>(slice) + within_[i]));
  }

  const Window& window_;
  const KeyArrays<Bits>& arrays_;
  const Bits* group_;
  int64_t first_output_ = 0;
  int64_t next_ = 0;
  // Where each element is in a slice of the input, in bytes, and a bit for each that is outside.
  unsigned within_[kSize];
  unsigned beside_ = 0;
};

// The slices from kFirst, kCount of them, in one sorted list. The compiler computes each merge
// once.
template <size_t kFirst, size_t kCount, typename Slice, size_t kAll>
__device__ __forceinline__ auto Merged(const std::array<Slice, kAll>& slices) {
  if constexpr (kCount == 1) {
    return slices[kFirst];
  } else {
    constexpr size_t kHead = kCount == 2 ? 1 : (kCount / 2 + 1) / 2 * 2;
    return networks::Merge(Merged<kFirst, kHead>(slices),
                           Merged<kFirst + kHead, kCount - kHead>(slices));
  }
}

// The median of two sorted lists together. The second is the shorter.
template <typename Key, size_t kCore, size_t kOwn>
__device__ __forceinline__ Key MedianOf(const std::array<Key, kCore>& core,
                                        const std::array<Key, kOwn>& own) {
  constexpr size_t kRank = (kCore + kOwn) / 2;
  Key median = core[kRank];
#pragma unroll
  for (size_t i = 0; i < kOwn; ++i)
    median = networks::Lesser(median, networks::Greater(core[kRank - 1 - i], own[i]));
  return median;
}

template <typename Bits, int kSlices, int kRows, int kColumns>
__global__ void __launch_bounds__(kStripThreads)
    MedianKernel(const __grid_constant__ MedianGrid grid, KeyArrays<Bits> arrays) {
  using Reader = SliceReader<Bits, kRows, kColumns>;
  if (ThreadIndex() >= grid.threads) return;
  const WindowAxis& axis = grid.window.axes[1];
  Reader reader(grid, arrays, ThreadIndex());
  Bits* output = arrays.output + reader.first_output();
  auto left =
      static_cast<int>(min(axis.part.end - reader.first_position(), int64_t{grid.strip_length}));

  std::array<typename Reader::Slice, kSlices - 1 + kRound> slices;
  reader.template Read<kSlices - 1>(slices.data());
#pragma unroll 1
  for (; left > 0; left -= kRound) {
    reader.template Read<kRound>(slices.data() + kSlices - 1);
    const auto medians = networks::Build<typename Reader::Key, kRound>(
        [&]<size_t kAt>(std::integral_constant<size_t, kAt>) {
          return MedianOf(Merged<(kAt | 1), kSlices - 1>(slices),
                          slices[kAt % 2 == 0 ? kAt : kAt + kSlices - 1]);
        });
    const auto store = [&](int count) {
#pragma unroll
      for (int i = 0; i < kRound; ++i, output += axis.output_stride) {
        if (i < count) *output = arrays.codec.FromAscending(static_cast<Bits>(medians[i]));
      }
    };
    left >= kRound ? store(kRound) : store(left);
#pragma unroll
    for (int s = 0; s < kSlices - 1; ++s) slices[s] = slices[s + kRound];
  }
}

template <typename Bits>
using MedianKernelOf = void (*)(MedianGrid, KeyArrays<Bits>);

// Null for a box that has none.
template <typename Bits>
MedianKernelOf<Bits> KernelFor(const Ranking& ranking) {
  if (!ranking.box() || ranking.rank != ranking.count / 2) return nullptr;
  // Offsets within a slice have 32 bits.
  if (ranking.window().axes[1].input_stride * sizeof(Bits) > std::numeric_limits<unsigned>::max())
    return nullptr;
  const auto is = [&](std::initializer_list<int64_t> sizes) {
    return std::ranges::equal(ranking.sliding, sizes, {}, &SlidingAxis::taps);
  };
  if (is({3})) return MedianKernel<Bits, 3, 1, 1>;
  if (is({5})) return MedianKernel<Bits, 5, 1, 1>;
  if (is({7})) return MedianKernel<Bits, 7, 1, 1>;
  if (is({9})) return MedianKernel<Bits, 9, 1, 1>;
  if (is({3, 3})) return MedianKernel<Bits, 3, 1, 3>;
  if (is({5, 5})) return MedianKernel<Bits, 5, 1, 5>;
  // Wider keys would not fit a thread's registers.
  if constexpr (sizeof(Bits) < 8) {
    if (is({7, 7})) return MedianKernel<Bits, 7, 1, 7>;
    if (is({3, 3, 3})) return MedianKernel<Bits, 3, 3, 3>;
  }
  return nullptr;
}

MedianGrid GridOf(const Ranking& ranking, Part part) {
  MedianGrid grid{.window = ranking.window(/*max_spacing=*/1).Restricted(part),
                  .middle = -1,
                  .last = -1,
                  .threads = 1};
  // Where a slice is small, neighbouring threads are neighbouring strips, and read best if those
  // are short.
  const bool wide = grid.window.axes[1].input_stride >= 32;
  const int64_t rounds = std::clamp<int64_t>(grid.window.outputs() / kRound / kEnoughThreads, 1,
                                             wide ? kMaxRounds : 1);
  grid.strip_length = static_cast<int>(rounds * kRound);
  for (int a = 0; a < grid.window.rank; ++a) {
    const WindowAxis& axis = grid.window.axes[a];
    if (a > 1 && axis.taps > 1) grid.middle = std::exchange(grid.last, a);
    grid.counts[a] = Divisor(CeilDiv(axis.part.size(), a == 1 ? grid.strip_length : 1));
    grid.threads *= grid.counts[a].value();
  }
  return grid;
}

}  // namespace

std::optional<Method> OfferMedian(const Ranking& ranking) {
  const bool served = DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    return KernelFor<Bits>(ranking) != nullptr;
  });
  if (!served) return std::nullopt;
  const auto elements = static_cast<double>(ranking.result().count() * ranking.count);
  return Method{.algorithm = "network",
                .cost = Cost::Arithmetic(8 * elements),
                .granule = kRound,
                .race_safe = true};
}

absl::Status FindMedians(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args) {
  const MedianGrid grid = GridOf(ranking, args.part);
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    return Launch(cuda, GridFor(grid.threads, kStripThreads), KernelFor<Bits>(ranking), grid,
                  KeyArrays<Bits>(ranking, args.operands[0].data, args.results[0].data));
  });
}

}  // namespace gpulane
