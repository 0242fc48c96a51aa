// Reductions along the axis that flows.
#include <cstdlib>
#include <limits>
#include <utility>

#include "absl/log/check.h"
#include "base/status_macros.h"
#include "gpu/ops/carry/carry.h"
#include "gpu/ops/monoids.h"
#include "gpu/ops/reduce/running.h"

namespace gpulane {
namespace {

using Kind = Reduce::Kind;

// For what the first rows have set.
ValueId Known(std::optional<ValueId> value) {
  CHECK(value.has_value());
  return *value;
}

// What all kinds share. It reduces the first axis, or all elements.
class Reducer : public RunningReduction {
 public:
  Reducer(const Reduce& op, ArraySpec input) : op_(op), input_(std::move(input)) {}

  void Add(BlockBuilder& block, std::vector<ValueId> operands, Range rows) final {
    const int64_t each = op_.axis ? 1 : input_.Extent(1, input_.rank());
    if (each == 0) return;
    empty_ = false;
    Fold(block, std::move(operands), {rows.begin * each, rows.end * each});
  }

  std::optional<ValueId> Finish(BlockBuilder& block) final {
    return empty_ ? std::nullopt : std::optional(Result(block));
  }

 protected:
  // Takes rows of the operands, which are these positions along the reduction.
  virtual void Fold(BlockBuilder& block, std::vector<ValueId> rows, Range positions) = 0;
  virtual ValueId Result(BlockBuilder& block) = 0;

  const Reduce& op() const { return op_; }
  bool floats() const { return IsInexact(input_.dtype); }
  bool skips() const { return op_.skip_nan && floats(); }
  DType total_type() const { return TotalType(input_.dtype); }
  DType double_type() const { return DoubleFor(input_.dtype); }
  // That of the result, without kept axes.
  Shape shape() const { return op_.axis ? input_.row_shape() : Shape(); }

  // Another reduction along the same axes.
  Reduce Alike(Kind kind) const { return {.kind = kind, .axis = op().axis, .skip_nan = skips()}; }

  // How many of the elements of `x` count for each result, as float64.
  ValueId Count(BlockBuilder& block, ValueId x, Range positions) const {
    if (!skips()) return block.Real(static_cast<double>(positions.size()));
    return block.Cast(block.Do(Alike(Kind::kSum), {block.Do("equal", {x, x})}), DType::kFloat64);
  }

 private:
  const Reduce op_;
  const ArraySpec input_;
  bool empty_ = true;
};

class TotalReducer final : public Reducer {
 public:
  using Reducer::Reducer;

 private:
  void Fold(BlockBuilder& block, std::vector<ValueId> rows, Range) override {
    const Kind kind = op().kind;
    const bool rounds =
        floats() && (kind == Kind::kSum || kind == Kind::kProd || kind == Kind::kDot);
    if (rounds || kind == Kind::kProd) {
      for (ValueId& each : rows) each = block.Cast(each, rounds ? double_type() : total_type());
    }
    total_.Add(block, std::move(rows));
  }

  ValueId Result(BlockBuilder& block) override { return Known(total_.Value(block)); }

  RunningTotal total_{op(), shape(), floats()};
};

class MeanReducer final : public Reducer {
 public:
  using Reducer::Reducer;

 private:
  void Fold(BlockBuilder& block, std::vector<ValueId> rows, Range positions) override {
    sum_.Add(block, block.Do(Alike(Kind::kSum), {block.Cast(rows[0], double_type())}));
    count_.Add(block, Count(block, rows[0], positions));
  }

  ValueId Result(BlockBuilder& block) override {
    return block.Do("divide", {Known(sum_.Value(block)), Known(count_.Value(block))});
  }

  RunningSum sum_{/*floats=*/true};
  // Whole numbers, which lose nothing.
  RunningSum count_{/*floats=*/false};
};

// Merges each block's mean and squared deviations as Chan, Golub and LeVeque do. All are measured
// from the first block's mean, so that a large common offset costs no digits.
class VarianceReducer final : public Reducer {
 public:
  using Reducer::Reducer;

 private:
  void Fold(BlockBuilder& block, std::vector<ValueId> rows, Range positions) override {
    const ValueId zero = block.Real(0);
    const ValueId x = block.Cast(rows[0], double_type());
    const ValueId earlier = block.Get(count_).value_or(zero);
    const ValueId own = Count(block, x, positions);
    const ValueId count = block.Do("add", {earlier, own});
    block.Set(count_, count);

    // Where all were skipped so far, there has been no first mean yet.
    if (positions.begin == 0 || skips()) {
      const ValueId mean = FiniteOrZero(block, block.Do(Alike(Kind::kMean), {x}));
      block.Set(origin_, block.Do("where", {earlier, block.Get(origin_).value_or(zero), mean}));
    }
    const ValueId y = block.Do("subtract", {x, Known(block.Get(origin_))});
    const ValueId mean = block.Get(mean_).value_or(zero);
    const ValueId gap = block.Do("subtract", {block.Do(Alike(Kind::kMean), {y}), mean});
    const ValueId shift = block.Do("multiply", {gap, block.Do("divide", {own, count})});
    const ValueId moved = block.Do("multiply", {shift, earlier});
    const ValueId between =
        block.Do("real", {block.Do("multiply", {moved, block.Do("conj", {gap})})});
    const ValueId within = block.Do("multiply", {block.Do(Alike(Kind::kVar), {y}), own});
    squares_.Add(block, block.Do("where", {own, block.Do("add", {within, between}), zero}));
    block.Set(mean_, block.Do("where", {own, block.Do("add", {mean, shift}), mean}));
  }

  ValueId Result(BlockBuilder& block) override {
    const ValueId ddof = block.Real(static_cast<double>(op().ddof));
    const ValueId freedom = block.Do(
        "maximum", {block.Do("subtract", {Known(block.Get(count_)), ddof}), block.Real(0)});
    ValueId variance = block.Do("divide", {Known(squares_.Value(block)), freedom});
    if (skips())
      variance = block.Do(
          "where", {freedom, variance, block.Real(std::numeric_limits<double>::quiet_NaN())});
    return op().kind == Kind::kStd ? block.Do("sqrt", {variance}) : variance;
  }

  Carry count_;
  Carry origin_;
  Carry mean_;
  RunningSum squares_{/*floats=*/true};
};

class PositionReducer final : public Reducer {
 public:
  using Reducer::Reducer;

 private:
  struct Winner {
    ValueId value;
    ValueId position;
  };

  Winner Find(BlockBuilder& block, ValueId x, std::optional<int> axis) const {
    const Kind extreme = op().kind == Kind::kArgmin ? Kind::kMin : Kind::kMax;
    const ValueId value = block.Do(Reduce{.kind = extreme, .axis = axis, .skip_nan = skips()}, {x});
    // A block may be all NaN, which is an error only for the whole.
    return {value, skips() ? block.Do(Reduce{Kind::kArgmax, axis}, {block.Do("equal", {x, value})})
                           : block.Do(Reduce{op().kind, axis}, {x})};
  }

  void Fold(BlockBuilder& block, std::vector<ValueId> rows, Range positions) override {
    Winner best = Find(block, rows[0], op().axis);
    best.position = block.Do("add", {best.position, block.Integer(positions.begin)});
    if (const std::optional<ValueId> before = block.Get(value_)) {
      const Winner of_two = Find(block, block.Join(*before, best.value, shape()), 0);
      best = {of_two.value,
              block.Do("where", {of_two.position, best.position, Known(block.Get(position_))})};
    }
    block.Set(value_, best.value);
    block.Set(position_, best.position);
  }

  ValueId Result(BlockBuilder& block) override {
    if (skips()) {
      // Only for its error, where the best is still NaN.
      const ValueId best = Known(block.Get(value_));
      block.Do(Reduce{.kind = op().kind, .axis = 0, .skip_nan = true},
               {block.Join(best, best, shape())});
    }
    return Known(block.Get(position_));
  }

  Carry value_;
  Carry position_;
};

std::unique_ptr<RunningReduction> Start(const Reduce& op, const ArraySpec& input) {
  switch (op.kind) {
    case Kind::kSum:
    case Kind::kProd:
    case Kind::kMin:
    case Kind::kMax:
    case Kind::kCountNonzero:
    case Kind::kDot: return std::make_unique<TotalReducer>(op, input);
    case Kind::kMean: return std::make_unique<MeanReducer>(op, input);
    case Kind::kVar:
    case Kind::kStd: return std::make_unique<VarianceReducer>(op, input);
    case Kind::kArgmin:
    case Kind::kArgmax: return std::make_unique<PositionReducer>(op, input);
  }
  std::abort();
}

}  // namespace

absl::StatusOr<FlowRule> Reduce::Flow(Operands operands) const {
  RETURN_IF_ERROR(CheckAllFlow(operands));
  if (!CrossesRows(axis, operands[0])) return FlowByRow();
  return FlowIntoTotal{[op = *this, input = operands[0].spec] { return Start(op, input); }};
}

}  // namespace gpulane
