#include "gpu/ops/move/strided_view.h"

#include <algorithm>
#include <ranges>

namespace gpulane {

StridedView StridedView::Dense(const Shape& shape) {
  StridedView view{.axes = std::vector<Axis>(shape.size())};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis])
    view.axes[axis] = {shape[axis], stride};
  return view;
}

StridedView StridedView::BroadcastTo(const Shape& shape) const {
  StridedView view = *this;
  view.axes.insert(view.axes.begin(), shape.size() - axes.size(), Axis());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.axes[axis].length != shape[axis]) view.axes[axis] = {shape[axis], 0};
  }
  return view;
}

Shape StridedView::shape() const {
  Shape lengths;
  for (const Axis& axis : axes) lengths.push_back(axis.length);
  return lengths;
}

bool StridedView::InOrder() const {
  const StridedMap map = ToMap();
  const bool run = map.rank == 1 && map.axes[0].stride == 1 && !map.axes[0].extended;
  return offset == 0 && (map.rank == 0 || run);
}

StridedMap StridedView::ToMap() const {
  StridedMap map;
  map.offset = offset;
  for (const Axis& axis : axes | std::views::reverse) {
    if (axis.length == 1 && !axis.extent) continue;
    // Nothing reads an empty view.
    const int64_t length = std::max<int64_t>(axis.length, 1);
    StridedMap::Axis* const faster = map.rank > 0 ? &map.axes[map.rank - 1] : nullptr;
    if (faster != nullptr && !faster->extended && !axis.extent &&
        faster->stride * faster->length.value() == axis.stride) {
      faster->length = Divisor(faster->length.value() * length);
    } else {
      map.axes[map.rank++] = {Divisor(length), axis.stride, axis.extent.has_value(), axis.start,
                              axis.extent.value_or(0)};
    }
  }
  return map;
}

}  // namespace gpulane
