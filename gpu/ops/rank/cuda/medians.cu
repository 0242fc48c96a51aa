// Medians of the usual small boxes, by sorting networks that neighbouring outputs share.
//
// A thread has a strip of outputs along the first axis of the box. Across that, the box has slices.
// Each is sorted once, and merged with its neighbour once. Two outputs have all of their slices in
// common but one, so those are merged once too, as far as the median can depend on them.
#include <algorithm>
#include <array>

#include "gpu/ops/rank/cuda/kernels.cuh"
#include "gpu/ops/rank/networks.h"

namespace gpulane {
namespace {

constexpr int kStripThreads = 128;
constexpr int kStripLength = 8;

// The box is on the axes 1, `middle` and `last` of the window, as far as it has those.
struct MedianGrid {
  Window window;
  int middle;
  int last;
  // Threads along each axis.
  AxisLengths counts;
  int64_t threads;
};

// Where a thread's strip lies.
struct Strip {
  __device__ Strip(const MedianGrid& grid, int64_t index) {
    for (int a = grid.window.rank - 1; a >= 0; --a) {
      const WindowAxis& axis = grid.window.axes[a];
      const int64_t position =
          axis.part.begin + grid.counts[a].Split(index) * (a == 1 ? kStripLength : 1);
      output += position * axis.output_stride;
      const int64_t first = position + axis.origin;
      if (a == 1) slice = first, outputs = axis.part.end - position;
      if (a == grid.middle) row = first;
      if (a == grid.last) column = first;
      if (axis.taps == 1) batch += position * axis.input_stride;
      inside &= first >= 0 && first + axis.span() + (a == 1 ? kStripLength - 1 : 0) < axis.length;
      corner += first * axis.input_stride;
    }
  }

  int64_t output = 0;
  int64_t outputs = 0;
  // The first tap of the first output, along each axis of the box.
  int64_t slice = 0;
  int64_t row = 0;
  int64_t column = 0;
  // Its offset in the input without those, and with them if no tap needs the boundary.
  int64_t batch = 0;
  int64_t corner = 0;
  bool inside = true;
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
  using Key = KeyArrays<Bits>::Key;
  using Slice = std::array<Key, size_t{kRows} * kColumns>;
  constexpr int kAll = kSlices + kStripLength - 1;
  if (ThreadIndex() >= grid.threads) return;
  const Strip strip(grid, ThreadIndex());
  const WindowAxis& first = grid.window.axes[1];
  const WindowAxis& middle = grid.window.axes[kRows > 1 ? grid.middle : 0];
  const WindowAxis& last = grid.window.axes[kColumns > 1 ? grid.last : 0];

  std::array<Slice, kAll> slices;
  if (strip.inside) {
#pragma unroll
    for (int s = 0; s < kAll; ++s) {
#pragma unroll
      for (int i = 0; i < kRows * kColumns; ++i) {
        slices[s][i] = arrays.Encode(
            arrays.input[strip.corner + s * first.input_stride +
                         i / kColumns * middle.input_stride + i % kColumns * last.input_stride]);
      }
    }
  } else {
    const Boundary boundary = grid.window.boundary;
    int64_t across[kRows * kColumns];
#pragma unroll
    for (int i = 0; i < kRows * kColumns; ++i) {
      across[i] = Combine(kRows > 1 ? middle.Locate(strip.row + i / kColumns, boundary) : 0,
                          kColumns > 1 ? last.Locate(strip.column + i % kColumns, boundary) : 0);
    }
    int64_t along[kAll];
#pragma unroll
    for (int s = 0; s < kAll; ++s)
      along[s] = Combine(strip.batch, first.Locate(strip.slice + s, boundary));
#pragma unroll
    for (int s = 0; s < kAll; ++s) {
#pragma unroll
      for (int i = 0; i < kRows * kColumns; ++i)
        slices[s][i] = arrays.Load(Combine(along[s], across[i]));
    }
  }

#pragma unroll
  for (Slice& slice : slices) slice = networks::Sort(slice);
  const auto medians =
      networks::Build<Key, kStripLength>([&]<size_t kAt>(std::integral_constant<size_t, kAt>) {
        return MedianOf(Merged<(kAt | 1), kSlices - 1>(slices),
                        slices[kAt % 2 == 0 ? kAt : kAt + kSlices - 1]);
      });
#pragma unroll
  for (int i = 0; i < kStripLength; ++i) {
    if (i < strip.outputs) arrays.Store(strip.output + i * first.output_stride, medians[i]);
  }
}

template <typename Bits>
using MedianKernelOf = void (*)(MedianGrid, KeyArrays<Bits>);

// Null for a box that has none.
template <typename Bits>
MedianKernelOf<Bits> KernelFor(const Ranking& ranking) {
  if (!ranking.box() || ranking.rank != ranking.count / 2) return nullptr;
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
  for (int a = 0; a < grid.window.rank; ++a) {
    const WindowAxis& axis = grid.window.axes[a];
    if (a > 1 && axis.taps > 1) grid.middle = std::exchange(grid.last, a);
    grid.counts[a] = Divisor(CeilDiv(axis.part.size(), a == 1 ? kStripLength : 1));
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
  return Method{
      .algorithm = "network", .cost = Cost::Arithmetic(8 * elements), .granule = kStripLength};
}

absl::Status FindMedians(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args) {
  const MedianGrid grid = GridOf(ranking, args.part);
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    return Launch(cuda, GridFor(grid.threads, kStripThreads), KernelFor<Bits>(ranking), grid,
                  KeyArrays<Bits>(ranking, args.operands[0].data, args.results[0].data));
  });
}

}  // namespace gpulane
