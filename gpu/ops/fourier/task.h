#pragma once

#include <optional>
#include <span>

#include "gpu/array/array_spec.h"
#include "gpu/fft/kind.h"

namespace gpulane::fourier {

// What is asked of the lines along one axis. `layout` is the signal's.
struct Task {
  static constexpr int kMaxAxes = 3;

  FftKind kind;
  AxisLayout layout;
  bool inverse;
  double scale;
  // Only a library is given more than 1. These are the lengths of the two axes before the layout's,
  // which are then transformed too.
  int64_t rows = 1;
  int64_t planes = 1;
  // The lengths are upper bounds, so it needs the memory of the most awkward ones.
  bool any_length = false;

  int64_t count() const { return layout.lines() * layout.length; }
  // Along the layout's axis, in the spectrum.
  int64_t frequencies() const {
    return kind == FftKind::kComplex ? layout.length : layout.length / 2 + 1;
  }
};

// One task that does the work of up to kMaxAxes, if their axes are neighbours and only the last of
// those is real.
std::optional<Task> Joined(std::span<const Task> tasks);

}  // namespace gpulane::fourier
