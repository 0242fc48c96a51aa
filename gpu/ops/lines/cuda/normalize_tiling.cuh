// How the threads and blocks of a normalization share out its lines.
#pragma once

#include <algorithm>
#include <bit>

#include "gpu/array/divisor.h"
#include "gpu/ops/lines/cuda/cluster.cuh"
#include "gpu/ops/lines/normalization.h"

namespace gpulane::normalize {

inline constexpr int kUsualThreads = 256;
inline constexpr int kMaxThreads = 1024;
// With larger blocks, each would have a multiprocessor to itself, and three reads are quicker.
inline constexpr int kMaxThreadsInCluster = kMaxBlocksInCluster * kMaxThreads / 2;
inline constexpr int kBytesPerThread = 128;
template <typename T>
inline constexpr int kMostItems = kBytesPerThread / sizeof(T);
inline constexpr int kSectorBytes = 32;
// A thread has several lines if it would otherwise have fewer loads than this in flight.
inline constexpr int kLeastLoads = 8;
constexpr int LinesOfThread(int items) { return std::max(kLeastLoads / items, 1); }

// A block's threads are [groups, lanes, columns], each a power of two. Columns are neighbouring
// lines, and a line's elements are dealt to its lanes in turn.
struct Tiling {
  static Tiling For(AxisLayout layout, int size, bool has_clusters) {
    const int most_items = kBytesPerThread / size;
    const int sector = kSectorBytes / size;
    // A narrow array is padded, so that a warp has all of a few rows.
    const int64_t pitch = layout.inner < 8 ? std::bit_ceil<uint64_t>(layout.inner) : layout.inner;
    int columns = std::bit_floor<uint64_t>(std::min<int64_t>(pitch, kWarp));
    const auto items = [&](int64_t lanes) { return CeilDiv(layout.length, lanes); };
    int64_t lanes = std::bit_ceil<uint64_t>(CeilDiv(layout.length, most_items));
    const int64_t least_threads = lanes * std::min(columns, sector);
    const bool whole = least_threads <= kMaxThreads;
    const bool clustered = has_clusters && !whole && least_threads <= kMaxThreadsInCluster;
    if (!whole) lanes = clustered ? lanes / kMaxBlocksInCluster : kUsualThreads / columns;
    while (lanes * columns > kMaxThreads / 2 && columns > sector) columns /= 2;
    // A store that fills a small part of each sector costs as much as one that fills them all.
    while (lanes * columns < sector && items(lanes) > (2 * lanes * columns < sector ? 2 : 4))
      lanes *= 2;
    // Short rows are quicker in more threads with fewer registers.
    if (layout.inner == 1 && lanes < kWarp && items(lanes) > most_items / 2) lanes *= 2;

    Tiling tiling{.pitch = Divisor(pitch),
                  .column_bits = std::countr_zero<unsigned>(columns),
                  .lane_bits = std::countr_zero<uint64_t>(lanes),
                  .threads = std::max<int>(lanes * columns, kUsualThreads),
                  .items = static_cast<int>(std::min<int64_t>(items(lanes), most_items)),
                  .clustered = clustered};
    tiling.parts = CeilDiv(items(lanes), most_items);
    const int room = std::bit_ceil<unsigned>(std::max(tiling.items, 2));
    tiling.bands = CeilDiv(layout.outer * pitch, tiling.threads / lanes * LinesOfThread(room));
    return tiling;
  }

  Grid grid() const {
    return {parts * bands, dim3(threads), (threads + kWarp) * static_cast<int>(sizeof(double))};
  }

  // The lines of one position on the outer axes, with their padding.
  Divisor pitch;
  int column_bits;
  int lane_bits;
  int threads;
  // Of one line in one thread, at most. Its kernel has room for the next power of two.
  int items;
  // Whether the blocks that have a line's parts are a cluster.
  bool clustered;
  // The grid is [parts, bands], or with clusters [bands, parts]. With one part, a block has whole
  // lines.
  int64_t parts = 0;
  int64_t bands = 0;
};

}  // namespace gpulane::normalize
