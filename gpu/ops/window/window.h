// A box that slides over any axes of an array, in one form for all kernels.
#pragma once

#include <cstdint>
#include <span>

#include "gpu/array/array_spec.h"
#include "gpu/array/divisor.h"
#include "gpu/ops/window/halo.h"

namespace gpulane {

// Along one of an array's axes, output i reads `taps` elements of the extended input, from
// i + `origin`.
struct SlidingAxis {
  int axis;
  int64_t taps;
  int64_t origin;
  int64_t outputs;
  // From the element of a mask or a footprint for one tap to that for the next.
  int64_t mask_stride = 0;
};

// One axis of a Window. Along one of the batch, the box has a single tap.
struct WindowAxis {
  // A short batch axis at the very end, such as colours, can be part of the one before it. Taps are
  // then this many elements apart, and the other members count elements too.
  int64_t spacing = 1;
  int64_t length = 1;
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t origin = 0;
  int64_t mask_stride = 0;
  int64_t input_stride = 1;
  int64_t output_stride = 1;
  // The outputs that this launch computes.
  Range part;
  // The array's axis, or -1 for one of the batch.
  int source = -1;

  // From the first tap to the last.
  GPULANE_HOST_DEVICE int64_t span() const { return (taps - 1) * spacing; }

  // The offset in the input that holds the value of `position`, or kOutside.
  GPULANE_HOST_DEVICE int64_t Locate(int64_t position, Boundary boundary) const {
    if (position >= 0 && position < length) return position * input_stride;
    return LocateBeyond(position, length, spacing, input_stride, boundary);
  }

 private:
  GPULANE_OUT_OF_LINE static int64_t LocateBeyond(int64_t position, int64_t length, int64_t spacing,
                                                  int64_t stride, Boundary boundary) {
    if (boundary == Boundary::kZero) return kOutside;
    // Short axes are here for much of their work, and a GPU divides slowly.
    if (spacing == 1) return Extend(position, length, boundary) * stride;
    const int64_t within = (position % spacing + spacing) % spacing;
    const int64_t sample = Extend((position - within) / spacing, length / spacing, boundary);
    return (sample * spacing + within) * stride;
  }
};

// Adds two results of Locate().
GPULANE_HOST_DEVICE int64_t Combine(int64_t offset, int64_t other) {
  return offset == kOutside || other == kOutside ? kOutside : offset + other;
}

struct Window {
  static constexpr int kMaxAxes = kMaxRank + 1;
  // Up to so many channels at the end are worth having side by side in a tile's rows.
  static constexpr int64_t kMaxSpacing = 16;

  // `sliding` is in the order of the array's axes, and not empty. A batch at the end is made part
  // of the axis before it if it has up to `max_spacing` elements.
  static Window Over(const ArraySpec& input, std::span<const SlidingAxis> sliding,
                     Boundary boundary, int64_t max_spacing = 1);

  // The same, with only the outputs of one launch.
  Window Restricted(Part part) const;

  // Along the first axis that it slides along.
  Halo halo() const;
  Cut cut() const { return halo().ToCut(axes[0].length); }

  GPULANE_HOST_DEVICE const WindowAxis& last() const { return axes[rank - 1]; }

  // The elements of the box, and the outputs of the launch.
  GPULANE_HOST_DEVICE int64_t taps() const {
    int64_t product = 1;
    for (int a = 0; a < rank; ++a) product *= axes[a].taps;
    return product;
  }
  int64_t outputs() const;

  // The first is the batch before all sliding axes, if only of one. Neighbouring batch axes are
  // one.
  WindowAxis axes[kMaxAxes];
  int rank = 1;
  Boundary boundary = Boundary::kZero;
};

// A length for each of a window's axes, by which an index splits into coordinates.
class AxisLengths {
 public:
  GPULANE_HOST_DEVICE const Divisor& operator[](int axis) const { return lengths_[axis]; }
  Divisor& operator[](int axis) { return lengths_[axis]; }

 private:
  Divisor lengths_[Window::kMaxAxes];
};

}  // namespace gpulane
