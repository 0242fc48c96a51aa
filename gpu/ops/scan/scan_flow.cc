// Scans along the axis that flows.
#include <cstdlib>
#include <utility>

#include "gpu/ops/carry/carry.h"
#include "gpu/ops/monoids.h"
#include "gpu/ops/reduce/running.h"
#include "gpu/ops/scan/scan.h"

namespace gpulane {
namespace {

Reduce::Kind TotalOf(Scan::Kind kind) {
  switch (kind) {
    case Scan::Kind::kSum: return Reduce::Kind::kSum;
    case Scan::Kind::kProd: return Reduce::Kind::kProd;
    case Scan::Kind::kMin: return Reduce::Kind::kMin;
    case Scan::Kind::kMax: return Reduce::Kind::kMax;
  }
  std::abort();
}

// Scans each block with the total so far put before it, in the type that the scan accumulates in.
class Scanner final : public RunningScan {
 public:
  Scanner(const Scan& op, const ArraySpec& input)
      : op_(op),
        result_(op.accumulates() ? TotalType(input.dtype) : input.dtype),
        row_(input.row_shape()),
        position_(op.axis ? row_ : Shape()),
        total_({TotalOf(op.kind), op.axis}, position_, IsInexact(result_)) {}

  ValueId Next(BlockBuilder& block, std::vector<ValueId> operands, Range rows) override {
    // Rows with no elements have no minimum or maximum to carry.
    if (ArraySpec{.shape = row_}.count() == 0) return block.Do(op_, std::move(operands));
    const bool widens = IsInexact(result_) && op_.accumulates();
    const ValueId x = block.Cast(operands[0], widens ? DoubleFor(result_) : result_);
    ArraySpec shape{.shape = row_};
    shape.shape.insert(shape.shape.begin(), rows.size());
    if (!op_.axis) shape.shape = {shape.count()};

    ValueId totals = 0;
    if (const std::optional<ValueId> before = total_.Value(block)) {
      const int64_t skipped = ArraySpec{.shape = position_}.count();
      totals = block.Do(Scan{op_.kind, 0, op_.exclusive}, {block.Join(*before, x, position_)});
      totals = block.Concatenate({totals}, {{skipped, skipped + shape.count()}}, shape.shape);
    } else {
      totals = block.Do(op_, {x});
    }
    total_.Add(block, {x});
    return block.Cast(totals, result_);
  }

 private:
  const Scan op_;
  const DType result_;
  const Shape row_;
  // The shape of one position along the scan.
  const Shape position_;
  RunningTotal total_;
};

}  // namespace

absl::StatusOr<FlowRule> Scan::Flow(Operands operands) const {
  if (!CrossesRows(axis, operands[0])) return FlowByRow();
  const ArraySpec& input = operands[0].spec;
  return FlowByCarry{[op = *this, input] { return std::make_unique<Scanner>(op, input); },
                     axis ? 1 : input.Extent(1, input.rank())};
}

}  // namespace gpulane
