#pragma once

#include <optional>

#include "gpu/array/array_spec.h"

namespace gpulane {

// How a GPU's blocks share out the lines along an axis. A block's threads are [slabs, lanes,
// columns], for an array of [outer, length, inner]. A line's elements are dealt to its lanes in
// turn, a run at a time.
struct LineTiling {
  static constexpr int kMaxThreads = 768;
  static constexpr int kBytesPerThread = 64;
  static constexpr int kPacket = 4;

  // For threads that hold `items` elements each. Nothing if they would hold too few of those, or if
  // neighbours would not read neighbouring elements. With `parts_serve`, lines are cut up rather
  // than given a block so large that it would have a multiprocessor to itself.
  static std::optional<LineTiling> Of(AxisLayout layout, int items, bool parts_serve);

  int threads() const { return slabs * lanes * columns; }
  int64_t blocks() const;

  AxisLayout layout;
  int slabs;
  int lanes;
  int columns;
  // 1, or kPacket if all runs are aligned neighbours.
  int run;
  // The blocks across `inner`, and along a line. With one part, a block has whole lines.
  int64_t bands;
  int64_t parts;
};

}  // namespace gpulane
