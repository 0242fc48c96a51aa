// Finds the input's element that each index points to, on both devices.
#pragma once

#include <optional>

#include "base/status_macros.h"
#include "gpu/ops/gather/rules.h"
#include "gpu/ops/move/strided_view.h"

namespace gpulane {

// The shape that the indices have once they are broadcast against the input's other axes.
absl::StatusOr<Shape> ShapeOfPicks(const Operand& input, const Operand& indices,
                                   std::optional<int> axis);

// Broadcasting can make the picks far more than the elements of any operand.
absl::StatusOr<Cost> CostOfScatter(Operands operands, std::optional<int> axis);

// For a dense operand that is broadcast to `picks`.
inline StridedMap MapOnto(const Shape& operand, const Shape& picks) {
  return StridedView::Dense(operand).BroadcastTo(picks).ToMap();
}

template <typename Index>
class Locator {
 public:
  Locator(const ArraySpec& input, const View& indices, std::optional<int> axis, const Shape& picks)
      : rule_{indices.as<const Index>()},
        indices_(MapOnto(indices.spec.shape, picks)),
        layout_(LayoutAround(input, axis)) {
    if (!axis) return;
    StridedView starts = StridedView::Dense(input.shape);
    starts.axes[(*axis + input.rank()) % input.rank()] = {};
    lines_ = starts.BroadcastTo(picks).ToMap();
  }

  GPULANE_HOST_DEVICE PendingPick Begin(int64_t pick) const {
    return {rule_.Read(indices_.Source(pick)), lines_.Source(pick)};
  }
  GPULANE_HOST_DEVICE int64_t Finish(PendingPick pick) const {
    return pick.Finish<ByIndex<Index>>(layout_);
  }

  // A position in the input, in C order, or kOutside if the index is out of range.
  GPULANE_HOST_DEVICE int64_t operator()(int64_t pick) const { return Finish(Begin(pick)); }

 private:
  ByIndex<Index> rule_;
  StridedMap indices_;
  // To the start of each pick's line.
  StridedMap lines_;
  AxisLayout layout_;
};

// Calls visit.template operator()<Bits>(locator, picks) for a launch that has any picks.
template <typename Visitor>
absl::Status DispatchLocator(const KernelArgs& args, std::optional<int> axis, Visitor visit) {
  const View& input = args.operands[0];
  const View& indices = args.operands[1];
  ASSIGN_OR_RETURN(const Shape shape, ShapeOfPicks(input, indices, axis));
  const ArraySpec picks{input.spec.dtype, shape};
  if (picks.count() == 0) return absl::OkStatus();
  return DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    return DispatchIndex(indices.spec.dtype, [&]<typename Index>() {
      return visit.template operator()<Bits>(Locator<Index>(input.spec, indices, axis, shape),
                                             picks);
    });
  });
}

}  // namespace gpulane
