#include "gpu/ops/reduce/running.h"

#include <limits>

namespace gpulane {

ValueId FiniteOrZero(BlockBuilder& block, ValueId value) {
  const ValueId size = block.Do("abs", {value});
  const ValueId finite =
      block.Do("less", {size, block.Real(std::numeric_limits<double>::infinity())});
  return block.Do("where", {finite, value, block.Real(0)});
}

void RunningSum::Add(BlockBuilder& block, ValueId term) {
  const std::optional<ValueId> before = block.Get(sum_);
  const ValueId sum = before ? block.Do("add", {*before, term}) : term;
  block.Set(sum_, sum);
  if (!before || !floats_) return;

  // Knuth's two-sum: exactly what that addition lost.
  const ValueId taken = block.Do("subtract", {sum, *before});
  const ValueId left = block.Do("subtract", {sum, taken});
  const ValueId lost = FiniteOrZero(block, block.Do("add", {block.Do("subtract", {*before, left}),
                                                            block.Do("subtract", {term, taken})}));
  const std::optional<ValueId> earlier = block.Get(lost_);
  block.Set(lost_, earlier ? block.Do("add", {*earlier, lost}) : lost);
}

std::optional<ValueId> RunningSum::Value(BlockBuilder& block) const {
  const std::optional<ValueId> sum = block.Get(sum_);
  const std::optional<ValueId> lost = block.Get(lost_);
  return sum && lost ? block.Do("add", {*sum, *lost}) : sum;
}

bool RunningTotal::Sums() const {
  using enum Reduce::Kind;
  return op_.kind == kSum || op_.kind == kDot || op_.kind == kCountNonzero;
}

void RunningTotal::Add(BlockBuilder& block, std::vector<ValueId> rows) {
  if (Sums()) {
    sum_.Add(block, block.Do(op_, std::move(rows)));
    return;
  }
  Reduce op = op_;
  ValueId x = rows[0];
  // A product can become NaN by itself, and must then not be skipped.
  if (op.kind == Reduce::Kind::kProd && std::exchange(op.skip_nan, false))
    x = block.Do("where", {block.Do("equal", {x, x}), x, block.Real(1)});
  // The total goes in with the rows, whose product alone might overflow where the whole does not.
  if (const std::optional<ValueId> before = block.Get(other_)) {
    x = block.Join(*before, x, shape_);
    op.axis = 0;
  }
  block.Set(other_, block.Do(op, {x}));
}

std::optional<ValueId> RunningTotal::Value(BlockBuilder& block) const {
  return Sums() ? sum_.Value(block) : block.Get(other_);
}

}  // namespace gpulane
