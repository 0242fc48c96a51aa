// The ways to rearrange an array that depend on its shape alone. Each is NumPy's function of that
// name, and axes may count from the end.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "gpu/ops/window/boundary.h"

namespace gpulane::moves {

// One length may be -1.
struct Reshape {
  std::vector<int64_t> shape;
};

// Makes one axis of `count` neighbours, from `first` on.
struct Merge {
  int first;
  int count;
};

// NumPy's basic indexing.
struct Slice {
  struct Span {
    std::optional<int64_t> start;
    std::optional<int64_t> stop;
    int64_t step = 1;

    bool operator==(const Span&) const = default;
  };
  struct NewAxis {};
  struct Ellipsis {};
  // A number takes one position, and drops the axis.
  using Item = std::variant<Span, int64_t, NewAxis, Ellipsis>;

  std::vector<Item> items;
};

// With no axes, it reverses their order.
struct Transpose {
  std::vector<int> axes;
};

struct Broadcast {
  std::vector<int64_t> shape;
};

struct Pad {
  struct Width {
    int64_t before;
    int64_t after;
  };

  // One for all of `axes`, or one for each. No axes means all.
  std::vector<Width> widths;
  std::vector<int> axes;
  Boundary boundary = Boundary::kZero;
  // In place of the zeros.
  double constant = 0;
};

// With no axes, it rolls all elements in C order.
struct Roll {
  std::vector<int64_t> shifts;
  std::vector<int> axes;
};

// With no axis, it repeats all elements in C order, and the result has one axis.
struct Repeat {
  int64_t count;
  std::optional<int> axis;
};

using Any = std::variant<Reshape, Merge, Slice, Transpose, Broadcast, Pad, Roll, Repeat>;

}  // namespace gpulane::moves
