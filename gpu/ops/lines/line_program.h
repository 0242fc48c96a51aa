#pragma once

#include <optional>
#include <vector>

#include "gpu/ops/lines/line_pass.h"
#include "gpu/ops/lines/line_tiling.h"

namespace gpulane {

// The steps of a LinePass as one program over the reduced array's shape. Each of a line's
// threads computes its totals, and whatever follows from those alone.
struct LineProgram {
  static constexpr int kMaxReductions = 8;

  // Nothing if one pass cannot do these steps, or would gain nothing.
  static std::optional<LineProgram> Of(const LinePass& op);

  // Where a block has only part of a line, its one reduction is the last node, and is not stored.
  Elementwise pass;
  // Of floats. The nodes name them by their position here.
  std::vector<Reduce> reductions;
  Shape shape;
  LineTiling tiling;
  // As in Program.
  bool wide;
  int temporaries;
};

}  // namespace gpulane
