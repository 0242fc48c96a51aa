// How an operation runs on rows that come a few at a time. Rows are positions along the first axis.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <variant>

#include "gpu/ops/cut.h"

namespace gpulane {

class Op;
// gpu/ops/carry/carry.h has these.
class RunningScan;
class RunningReduction;

// Each row of the results comes from the same row of the operands.
struct FlowByRow {};

// How fast a window moves: it advances `down` rows of the input for every `up` of the result.
struct Rate {
  int64_t up = 1;
  int64_t down = 1;
  // How far the first window is on its way to the next row, in `up`-ths of a row.
  int64_t phase = 0;

  // The rows that it has advanced by the result's row `row`, and the phase that it has there.
  int64_t Advance(int64_t row) const { return static_cast<int64_t>(Position(row) / up); }
  int64_t PhaseAt(int64_t row) const { return static_cast<int64_t>(Position(row) % up); }
  __int128_t Position(int64_t row) const { return __int128_t{row} * down + phase; }

  // How many of the result's rows there are before it has advanced by `rows`.
  int64_t RowsBefore(int64_t rows) const {
    return rows <= 0 ? 0 : static_cast<int64_t>((__int128_t{rows} * up - phase + down - 1) / down);
  }

  bool operator==(const Rate&) const = default;
};

// Some of the rows of a windowed operation's result, from some of its input's.
struct Excerpt {
  // The first row that the first output reads, counted in the rows that are given.
  int64_t origin;
  int64_t outputs;
  // As Rate::phase.
  int64_t phase = 0;
};

// Each row of the result comes from a window of the rows of operand 0.
struct FlowByWindow {
  // Row r reads the rows from reach.begin up to reach.end, moved on by rate.Advance(r).
  Range reach;
  Rate rate;
  // The result's rows, if the input ends after so many.
  std::function<int64_t(int64_t)> outputs;
  // What the boundary needs: so many rows before the first output, and so many further back than
  // the window reaches for the last.
  int64_t lead_in = 0;
  int64_t look_back = 0;
  // The operation that computes only that.
  std::function<Op(Excerpt)> excerpt;
};

// The result has some of the rows of operand 0, in their order.
struct FlowBySlice {
  // As in Python, so either may count from the end. None is so large that sums could overflow.
  int64_t start;
  int64_t stop;
  int64_t step;
  // The operation that takes the first of the rows that it is given, and every `step`-th after it.
  std::function<Op()> from_first;

  // How many rows have to follow one before it is known whether that is taken.
  int64_t delay() const { return std::max<int64_t>({0, -start, -stop}); }
};

// Each row of the result comes from the same row and from a state, which is carried on.
struct FlowByCarry {
  std::function<std::unique_ptr<RunningScan>()> start;
  // The result's rows for each of the operands'.
  int64_t expansion = 1;
};

// All rows go into a state, and the result is known after the last.
struct FlowIntoTotal {
  std::function<std::unique_ptr<RunningReduction>()> start;
};

using FlowRule = std::variant<FlowByRow, FlowByWindow, FlowBySlice, FlowByCarry, FlowIntoTotal>;

}  // namespace gpulane
