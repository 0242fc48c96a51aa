// Finds the input's element for each of the result's, on both devices.
#pragma once

#include "gpu/array/array_spec.h"
#include "gpu/array/divisor.h"
#include "gpu/ops/window/boundary.h"

namespace gpulane {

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

  // Or kOutside.
  GPULANE_HOST_DEVICE int64_t Source(int64_t index) const {
    int64_t source = offset;
    for (int at = 0; at < rank; ++at) {
      const Axis& axis = axes[at];
      int64_t coordinate = at + 1 == rank ? index : axis.length.Split(index);
      if (axis.extended) {
        coordinate = Extend(axis.start + coordinate, axis.extent, boundary);
        if (coordinate == kOutside) return kOutside;
      }
      source += coordinate * axis.stride;
    }
    return source;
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

  template <typename Bits>
  GPULANE_HOST_DEVICE Bits Read(const Bits* input, int64_t index) const {
    for (int stage = size - 1; stage >= 0; --stage) {
      index = stages[stage].Source(index);
      if (index == kOutside) return static_cast<Bits>(stages[stage].fill);
    }
    return input[index];
  }

  StridedMap stages[kMaxStages];
  // With none, the result has the input's bytes.
  int size = 0;
};

}  // namespace gpulane
