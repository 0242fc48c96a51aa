#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"

namespace gpulane {

// The half-open range [begin, end).
struct Range {
  int64_t begin = 0;
  int64_t end = 1;

  constexpr int64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

// What one launch computes: the same result rows of some groups.
struct Part {
  Range groups;
  Range rows;

  // Its elements in an array of [groups, `length`, `width`]. They are neighbours, because a launch
  // has either one group or all rows.
  Range Flat(int64_t length, int64_t width) const {
    return {(groups.begin * length + rows.begin) * width,
            ((groups.end - 1) * length + rows.end) * width};
  }

  bool operator==(const Part&) const = default;
};

// How an operation may run before all of its piecewise operands have arrived. (It always waits for
// all of the others.) Those and the results are each `groups` independent groups of equal rows, and
// result row r reads operand rows up to r + `lookahead` of its group.
//
// The default, one group of one row, is an operation that cannot be cut.
struct Cut {
  int64_t groups = 1;
  int64_t operand_rows = 1;
  int64_t result_rows = 1;
  int64_t lookahead = 0;
  // A bit for each operand that can be read piece by piece.
  uint32_t piecewise = 1;

  static Cut Elementwise(int64_t count) { return {1, count, count, 0}; }

  bool IsPiecewise(size_t operand) const { return operand < 32 && (piecewise >> operand & 1) != 0; }

  // Result rows of all groups, which is how the methods below count them.
  int64_t total_rows() const { return groups * result_rows; }

  // How many result rows can be computed from the first `ready` of the operand's `total` bytes.
  int64_t ReadyRows(int64_t ready, int64_t total) const;

  // The most rows, up to `rows`, that end at a multiple of `granule` within a group.
  int64_t RoundDown(int64_t rows, int64_t granule) const {
    return rows - rows % result_rows % granule;
  }

  // The launches that compute `rows`: the rest of a group, whole groups, the start of another.
  absl::InlinedVector<Part, 3> Parts(Range rows) const;
};

}  // namespace gpulane
