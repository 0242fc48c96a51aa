#pragma once

#include <optional>
#include <vector>

#include "gpu/ops/contract.h"
#include "gpu/ops/move/moves.h"
#include "gpu/ops/move/strided_view.h"

namespace gpulane {

// The same slice with an item for each axis, and no ellipsis.
absl::StatusOr<std::vector<moves::Slice::Item>> Spelled(const moves::Slice& slice,
                                                        const ArraySpec& input);

// Follows an array through some moves. It checks each, and works out the shape, where each element
// comes from, and what has become of the axes.
//
// Slices, transposes and broadcasts only change the strides of a view. What strides cannot express
// ends a stage of the IndexMap, and a new view of that stage's result begins.
class Rearranger {
 public:
  explicit Rearranger(const Operand& input);

  // The most stages that a move can end.
  static int StagesOf(const moves::Any& move);

  // After an error, drop it.
  absl::Status Apply(const moves::Any& move);

  ArraySpec spec() const { return {dtype_, view_.shape()}; }
  IndexMap Map() const;
  AxisMap Axes() const;

  // Whether each row of the result comes from the same row of the input, however many that has.
  bool keeps_rows() const { return keeps_rows_; }

 private:
  using Link = std::optional<AxisMap::Link>;

  absl::Status Do(const moves::Reshape& reshape);
  absl::Status Do(const moves::Merge& merge);
  absl::Status Do(const moves::Slice& slice);
  absl::Status Do(const moves::Transpose& transpose);
  absl::Status Do(const moves::Broadcast& broadcast);
  absl::Status Do(const moves::Pad& pad);
  absl::Status Do(const moves::Roll& roll);
  absl::Status Do(const moves::Repeat& repeat);

  // Goes on with a dense view, in `shape`, of the elements that the view has now.
  void EndStage(const Shape& shape, Boundary boundary = Boundary::kZero, uint64_t fill = 0);
  bool ViewIsWhole() const;
  void MarkReordered(int axis);

  const DType dtype_;
  // As Operand's.
  const bool bounded_;
  IndexMap ended_;
  StridedView view_;
  // The elements of the array that `view_` is of.
  int64_t viewed_;
  // For each axis of the view.
  std::vector<Link> links_;
  bool keeps_rows_ = true;
};

}  // namespace gpulane
