// Totals that grow block by block. The device does all of the arithmetic.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "gpu/ops/carry/block_builder.h"
#include "gpu/ops/reduce/reduce.h"

namespace gpulane {

// A sum of float64 or of 64-bit integers. It keeps what rounding loses, so that its error does not
// grow with the number of blocks.
class RunningSum {
 public:
  explicit RunningSum(bool floats) : floats_(floats) {}

  void Add(BlockBuilder& block, ValueId term);

  // Nothing before the first term.
  std::optional<ValueId> Value(BlockBuilder& block) const;

 private:
  const bool floats_;
  Carry sum_;
  Carry lost_;
};

// A sum, product, minimum, maximum, count or dot product along the first axis, or of all elements.
class RunningTotal {
 public:
  // `shape` is the total's, and `floats` tells its kind.
  RunningTotal(const Reduce& op, Shape shape, bool floats)
      : op_{.kind = op.kind, .axis = op.axis, .skip_nan = op.skip_nan && floats},
        shape_(std::move(shape)),
        sum_(floats && op.kind != Reduce::Kind::kCountNonzero) {}

  // For a product, minimum or maximum, the rows have the total's type.
  void Add(BlockBuilder& block, std::vector<ValueId> rows);

  std::optional<ValueId> Value(BlockBuilder& block) const;

 private:
  bool Sums() const;

  const Reduce op_;
  const Shape shape_;
  RunningSum sum_;
  Carry other_;
};

// `value` where it is finite, and otherwise 0.
ValueId FiniteOrZero(BlockBuilder& block, ValueId value);

}  // namespace gpulane
