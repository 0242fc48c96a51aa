#pragma once

#include <type_traits>

#include "gpu/array/host_device.h"
#include "gpu/ops/gather/gather.h"

namespace gpulane {

// A rule turns a position along the result's axis into one along the input's, or into -1. It reads
// an index, and then checks it.
struct FromTheEnd {
  GPULANE_HOST_DEVICE int64_t Read(int64_t position) const { return position; }
  GPULANE_HOST_DEVICE static int64_t Check(int64_t index, int64_t length) {
    return length - 1 - index;
  }
};

template <typename Index>
struct ByIndex {
  const Index* indices;

  GPULANE_HOST_DEVICE int64_t Read(int64_t position) const {
    return static_cast<int64_t>(indices[position]);
  }
  GPULANE_HOST_DEVICE static int64_t Check(int64_t index, int64_t length) {
    if (std::is_signed_v<Index> && index < 0) index += length;
    return index >= 0 && index < length ? index : -1;
  }
};

// An index that has been read, and where the line begins that it counts along.
struct PendingPick {
  // A position in the input, in C order, or -1 if the index is out of range.
  template <typename Rule>
  GPULANE_HOST_DEVICE int64_t Finish(const AxisLayout& layout) const {
    const int64_t position = Rule::Check(index, layout.length);
    return position < 0 ? -1 : line + position * layout.inner;
  }

  int64_t index;
  int64_t line;
};

}  // namespace gpulane
