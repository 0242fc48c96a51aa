// Finds the input's element for each of the result's, on both devices.
#pragma once

#include <algorithm>

#include "gpu/array/array_spec.h"
#include "gpu/array/divisor.h"
#include "gpu/ops/window/boundary.h"

namespace gpulane {

// The next `length` positions come from `source`, `source` + `step`, and so on. If `source` is
// kOutside, `step` is 0, and they all have the bits of `fill`.
struct Stretch {
  int64_t source;
  int64_t step;
  int64_t length;
  uint64_t fill;
};

// Turns a position in one array, in C order, into a position in another.
struct StridedMap {
  struct Axis {
    Divisor length;
    int64_t stride = 0;
    // Its coordinates count from `start` along an axis of `extent`, and may lie past either end.
    bool extended = false;
    int64_t start = 0;
    int64_t extent = 0;
  };

  // Of a map that has no extended axis.
  GPULANE_HOST_DEVICE int64_t Source(int64_t index) const {
    int64_t source = offset;
    int at = 0;
    GPULANE_ROLLED
    for (; at + 1 < rank; ++at) source += axes[at].length.Split(index) * axes[at].stride;
    return source + index * axes[at].stride;
  }

  GPULANE_HOST_DEVICE Stretch From(int64_t index) const {
    // With no axes, this one has a single position.
    const Axis& fastest = axes[0];
    int64_t along = rank <= 1 ? index : fastest.length.Split(index);
    Stretch stretch{offset, fastest.stride, fastest.length.value() - along, fill};
    if (fastest.extended) {
      const int64_t position = fastest.start + along;
      along = Extend(position, fastest.extent, boundary);
      const bool ascends = along == position || boundary == Boundary::kWrap;
      const int64_t most = along == kOutside ? (position < 0 ? -position : stretch.length)
                           : ascends         ? fastest.extent - along
                                             : 1;
      stretch.length = std::min(stretch.length, most);
      if (along == kOutside) return {kOutside, 0, stretch.length, fill};
    }
    stretch.source += along * fastest.stride;
    for (int at = 1; at < rank; ++at) {
      const Axis& axis = axes[at];
      int64_t coordinate = at + 1 == rank ? index : axis.length.Split(index);
      if (axis.extended) {
        coordinate = Extend(axis.start + coordinate, axis.extent, boundary);
        if (coordinate == kOutside) return {kOutside, 0, stretch.length, fill};
      }
      stretch.source += coordinate * axis.stride;
    }
    return stretch;
  }

  // The fastest first. A repetition takes one more than an array has.
  Axis axes[kMaxRank + 1];
  int rank = 0;
  int64_t offset = 0;
  Boundary boundary = Boundary::kZero;
  // The bits of an element that is outside.
  uint64_t fill = 0;
};

// Several in a row, the input's first. It is small enough to be a kernel's parameter.
struct IndexMap {
  static constexpr int kMaxStages = 5;

  // It has at least one stage.
  GPULANE_HOST_DEVICE Stretch From(int64_t index) const {
    Stretch stretch = stages[size - 1].From(index);
    for (int stage = size - 2; stage >= 0 && stretch.source != kOutside; --stage) {
      const Stretch before = stages[stage].From(stretch.source);
      const int64_t length = stretch.step == 0   ? stretch.length
                             : stretch.step == 1 ? std::min(stretch.length, before.length)
                                                 : 1;
      stretch = {before.source, stretch.step == 0 ? 0 : before.step, length, before.fill};
    }
    return stretch;
  }

  StridedMap stages[kMaxStages];
  // With none, the result has the input's bytes.
  int size = 0;
};

}  // namespace gpulane
