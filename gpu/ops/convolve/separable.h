// A 2-D mask that is the product of a column and a row runs as two 1-D passes, on both devices.
#pragma once

#include <vector>

#include "gpu/ops/convolve/geometry.h"

namespace gpulane {

// In the order of the taps.
struct Factors {
  std::vector<double> down;
  std::vector<double> across;
};

// The factors whose product is this mask of floats to within its rounding, or what the algorithm
// would need.
absl::StatusOr<Factors> Factorize(const Geometry& geometry, const Operand& mask);

// The passes of one launch. The first writes its rows of an array of `between` elements, and the
// second reads those.
struct Passes {
  explicit Passes(const Geometry& whole);

  Geometry down;
  Geometry across;
  int64_t between;
};

}  // namespace gpulane
