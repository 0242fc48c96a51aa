#include "gpu/flow/reduce_stage.h"

#include <limits>
#include <utility>

#include "absl/log/check.h"
#include "gpu/flow/running.h"

namespace gpulane {
namespace {

using enum Function;
using Kind = Reduce::Kind;

// For what the first rows have set.
ValueId Known(std::optional<ValueId> value) {
  CHECK(value.has_value());
  return *value;
}

class ReduceStage : public Processor {
 public:
  ReduceStage(const Plan::Kernel& kernel, const RowBuffers& buffers, ArraySpec result)
      : Processor(kernel, buffers), result_(std::move(result)) {}

  void Advance(Block& block, bool last) final {
    const Range rows = TakeRows();
    const int64_t each = op().axis ? 1 : ArraySpec{.shape = input().row_shape()}.count();
    const Range positions{rows.begin * each, rows.end * each};
    if (positions.size() > 0) Add(block, Read(block, rows), positions);
    if (!last) return;
    // With nothing to reduce, the results and errors are those of a whole array.
    const ValueId result =
        positions.end == 0 ? block.Repeat(op(), Read(block, {0, 0}))[0] : Result(block);
    block.Define(kernel().results[0],
                 block.Reshape(block.Cast(result, result_.dtype), result_.shape));
  }

 protected:
  // Takes rows of the operands, which are these positions along the reduction.
  virtual void Add(Block& block, std::vector<ValueId> rows, Range positions) = 0;
  virtual ValueId Result(Block& block) = 0;

  const Reduce& op() const { return std::get<Reduce>(kernel().op); }
  bool floats() const { return IsFloat(input().dtype()); }
  bool skips() const { return op().skip_nan && floats(); }
  DType result_type() const { return result_.dtype; }
  // That of the result, without kept axes.
  Shape shape() const { return op().axis ? input().row_shape() : Shape(); }

  // Another reduction along the same axes.
  Reduce Alike(Kind kind) const { return {.kind = kind, .axis = op().axis, .skip_nan = skips()}; }

  // How many of the elements of `x` count for each result, as float64.
  ValueId Count(Block& block, ValueId x, Range positions) const {
    if (!skips()) return block.Real(static_cast<double>(positions.size()));
    return block.Cast(block.Do(Alike(Kind::kSum), {block.Do(kEqual, {x, x})}), DType::kFloat64);
  }

 private:
  const ArraySpec result_;
};

class TotalStage final : public ReduceStage {
 public:
  using ReduceStage::ReduceStage;

 private:
  void Add(Block& block, std::vector<ValueId> rows, Range) override {
    const Kind kind = op().kind;
    const bool rounds =
        floats() && (kind == Kind::kSum || kind == Kind::kProd || kind == Kind::kDot);
    if (rounds || kind == Kind::kProd) {
      for (ValueId& each : rows) each = block.Cast(each, rounds ? DType::kFloat64 : result_type());
    }
    total_.Add(block, std::move(rows));
  }

  ValueId Result(Block& block) override { return Known(total_.Value(block)); }

  RunningTotal total_{op(), shape(), floats()};
};

class MeanStage final : public ReduceStage {
 public:
  using ReduceStage::ReduceStage;

 private:
  void Add(Block& block, std::vector<ValueId> rows, Range positions) override {
    sum_.Add(block, block.Do(Alike(Kind::kSum), {block.Cast(rows[0], DType::kFloat64)}));
    count_.Add(block, Count(block, rows[0], positions));
  }

  ValueId Result(Block& block) override {
    return block.Do(kDivide, {Known(sum_.Value(block)), Known(count_.Value(block))});
  }

  RunningSum sum_{/*floats=*/true};
  // Whole numbers, which lose nothing.
  RunningSum count_{/*floats=*/false};
};

// Merges each block's mean and squared deviations as Chan, Golub and LeVeque do. All are measured
// from the first block's mean, so that a large common offset costs no digits.
class VarianceStage final : public ReduceStage {
 public:
  using ReduceStage::ReduceStage;

 private:
  void Add(Block& block, std::vector<ValueId> rows, Range positions) override {
    const ValueId zero = block.Real(0);
    const ValueId x = block.Cast(rows[0], DType::kFloat64);
    const ValueId earlier = block.Get(count_).value_or(zero);
    const ValueId own = Count(block, x, positions);
    const ValueId count = block.Do(kAdd, {earlier, own});
    block.Set(count_, count);

    // Where all were skipped so far, there has been no first mean yet.
    if (positions.begin == 0 || skips()) {
      const ValueId mean = FiniteOrZero(block, block.Do(Alike(Kind::kMean), {x}));
      block.Set(origin_, block.Do(kWhere, {earlier, block.Get(origin_).value_or(zero), mean}));
    }
    const ValueId y = block.Do(kSubtract, {x, Known(block.Get(origin_))});
    const ValueId mean = block.Get(mean_).value_or(zero);
    const ValueId gap = block.Do(kSubtract, {block.Do(Alike(Kind::kMean), {y}), mean});
    const ValueId shift = block.Do(kMultiply, {gap, block.Do(kDivide, {own, count})});
    const ValueId between = block.Do(kMultiply, {block.Do(kMultiply, {shift, earlier}), gap});
    const ValueId within = block.Do(kMultiply, {block.Do(Alike(Kind::kVar), {y}), own});
    squares_.Add(block, block.Do(kWhere, {own, block.Do(kAdd, {within, between}), zero}));
    block.Set(mean_, block.Do(kWhere, {own, block.Do(kAdd, {mean, shift}), mean}));
  }

  ValueId Result(Block& block) override {
    const ValueId ddof = block.Real(static_cast<double>(op().ddof));
    const ValueId freedom =
        block.Do(kMaximum, {block.Do(kSubtract, {Known(block.Get(count_)), ddof}), block.Real(0)});
    ValueId variance = block.Do(kDivide, {Known(squares_.Value(block)), freedom});
    if (skips())
      variance = block.Do(
          kWhere, {freedom, variance, block.Real(std::numeric_limits<double>::quiet_NaN())});
    return op().kind == Kind::kStd ? block.Do(kSqrt, {variance}) : variance;
  }

  Carry count_;
  Carry origin_;
  Carry mean_;
  RunningSum squares_{/*floats=*/true};
};

class PositionStage final : public ReduceStage {
 public:
  using ReduceStage::ReduceStage;

 private:
  struct Winner {
    ValueId value;
    ValueId position;
  };

  Winner Find(Block& block, ValueId x, std::optional<int> axis) const {
    const Kind extreme = op().kind == Kind::kArgmin ? Kind::kMin : Kind::kMax;
    const ValueId value = block.Do(Reduce{.kind = extreme, .axis = axis, .skip_nan = skips()}, {x});
    // A block may be all NaN, which is an error only for the whole.
    return {value, skips() ? block.Do(Reduce{Kind::kArgmax, axis}, {block.Do(kEqual, {x, value})})
                           : block.Do(Reduce{op().kind, axis}, {x})};
  }

  void Add(Block& block, std::vector<ValueId> rows, Range positions) override {
    Winner best = Find(block, rows[0], op().axis);
    best.position = block.Do(kAdd, {best.position, block.Integer(positions.begin)});
    if (const std::optional<ValueId> before = block.Get(value_)) {
      const Winner of_two = Find(block, block.Join(*before, best.value, shape()), 0);
      best = {of_two.value,
              block.Do(kWhere, {of_two.position, best.position, Known(block.Get(position_))})};
    }
    block.Set(value_, best.value);
    block.Set(position_, best.position);
  }

  ValueId Result(Block& block) override {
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

}  // namespace

std::unique_ptr<Processor> NewReduceStage(const Plan::Kernel& kernel, const RowBuffers& buffers,
                                          const ArraySpec& result) {
  switch (std::get<Reduce>(kernel.op).kind) {
    case Kind::kMean: return std::make_unique<MeanStage>(kernel, buffers, result);
    case Kind::kVar:
    case Kind::kStd: return std::make_unique<VarianceStage>(kernel, buffers, result);
    case Kind::kArgmin:
    case Kind::kArgmax: return std::make_unique<PositionStage>(kernel, buffers, result);
    default: return std::make_unique<TotalStage>(kernel, buffers, result);
  }
}

}  // namespace gpulane
