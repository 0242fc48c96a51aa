// NumPy's broadcasting.
#pragma once

#include <span>

#include "gpu/array/divisor.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// The signature of a pass over `operands`, in the types that they have, that writes one result of
// each type in `results`.
absl::StatusOr<Signature> DescribeBroadcast(Operands operands, std::span<const DType> results);

// Finds an operand's element for each of the result's.
class Broadcast {
 public:
  // The next `length` elements of the result read `offset`, `offset` + `step`, and so on.
  struct Stretch {
    int64_t offset;
    int64_t length;
    int step;
  };

  Broadcast() = default;
  // `result` is not empty.
  Broadcast(const Shape& operand, const Shape& result);

  // Whether the operand has as many elements as the result.
  GPULANE_HOST_DEVICE bool dense() const { return rank_ == 1 && axes_[0].stride == 1; }

  GPULANE_HOST_DEVICE Stretch From(int64_t index) const {
    const int64_t first = rank_ == 1 ? index : axes_[0].length.Split(index);
    const auto step = static_cast<int>(axes_[0].stride);
    int64_t offset = first * step;
    for (int axis = 1; axis < rank_; ++axis) {
      offset += (axis + 1 == rank_ ? index : axes_[axis].length.Split(index)) * axes_[axis].stride;
    }
    return {offset, axes_[0].length.value() - first, step};
  }

 private:
  struct Axis {
    Divisor length;
    int64_t stride = 1;
  };

  // The fastest first. Neighbours are merged where the operand has both or neither.
  Axis axes_[kMaxRank];
  int rank_ = 1;
};

}  // namespace gpulane
