#include "gpu/ops/window/window.h"

namespace gpulane {

Window Window::Over(const ArraySpec& input, std::span<const SlidingAxis> sliding, Boundary boundary,
                    int64_t max_spacing) {
  Window window{.rank = 0, .boundary = boundary};
  int next = 0;
  const auto add_batch = [&](int end) {
    const int64_t count = input.Extent(next, end);
    if (count != 1 || window.rank == 0)
      window.axes[window.rank++] = {.length = count, .outputs = count};
  };
  for (const SlidingAxis& along : sliding) {
    add_batch(along.axis);
    window.axes[window.rank++] = {.length = input.shape[along.axis],
                                  .outputs = along.outputs,
                                  .taps = along.taps,
                                  .origin = along.origin,
                                  .mask_stride = along.mask_stride,
                                  .source = along.axis};
    next = along.axis + 1;
  }
  if (const int64_t inner = input.Extent(next, input.rank()); inner > 0 && inner <= max_spacing) {
    WindowAxis& last = window.axes[window.rank - 1];
    last.spacing = inner;
    for (int64_t* count : {&last.length, &last.outputs, &last.origin}) *count *= inner;
  } else {
    add_batch(input.rank());
  }
  for (int a = window.rank - 1; a >= 0; --a) {
    WindowAxis& axis = window.axes[a];
    axis.part = {0, axis.outputs};
    if (a == 0) break;
    window.axes[a - 1].input_stride = axis.input_stride * axis.length;
    window.axes[a - 1].output_stride = axis.output_stride * axis.outputs;
  }
  return window;
}

Window Window::Restricted(Part part) const {
  Window window = *this;
  window.axes[0].part = part.groups;
  window.axes[1].part = {part.rows.begin * axes[1].spacing, part.rows.end * axes[1].spacing};
  return window;
}

Halo Window::halo() const {
  const WindowAxis& rows = axes[1];
  return {rows.length / rows.spacing, rows.outputs / rows.spacing, rows.taps,
          rows.origin / rows.spacing, boundary};
}

int64_t Window::outputs() const {
  int64_t product = 1;
  for (const WindowAxis& axis : std::span(axes, rank)) product *= axis.part.size();
  return product;
}

}  // namespace gpulane
