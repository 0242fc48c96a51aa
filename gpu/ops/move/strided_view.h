#pragma once

#include <optional>
#include <vector>

#include "gpu/ops/move/index_map.h"

namespace gpulane {

// The elements of a dense array, seen through strides as NumPy's views see them.
struct StridedView {
  struct Axis {
    int64_t length = 1;
    int64_t stride = 0;
    // As in StridedMap, if it has an extent.
    std::optional<int64_t> extent;
    int64_t start = 0;
  };

  static StridedView Dense(const Shape& shape);

  // Stretches its axes of length 1 to those of `shape`, and adds those that it lacks in front.
  StridedView BroadcastTo(const Shape& shape) const;

  Shape shape() const;

  // Whether it has the first elements of that array, in their order.
  bool InOrder() const;

  // With as few axes as will do, since each costs a division.
  StridedMap ToMap() const;

  std::vector<Axis> axes;
  int64_t offset = 0;
};

}  // namespace gpulane
