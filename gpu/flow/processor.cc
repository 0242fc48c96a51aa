#include "gpu/flow/processor.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/log/check.h"
#include "gpu/flow/reduce_stage.h"
#include "gpu/flow/running.h"
#include "gpu/ops/monoids.h"

namespace gpulane {
namespace {

// Each row of the results comes from the same row of the operands.
class RowStage final : public Processor {
 public:
  using Processor::Processor;

  void Advance(Block& block, bool) override {
    if (const Range rows = TakeRows(); rows.size() > 0)
      Write(rows.size(), block.Repeat(kernel().op, Read(block, rows)));
  }
};

// Computes each row once, from a window of the input. The boundary rule applies to the window's
// ends, so a row is computed only when it reaches past neither, or past one of the whole signal's.
class ConvolveStage final : public Processor {
 public:
  ConvolveStage(const Plan::Kernel& kernel, const RowBuffers& buffers, RowReach reach)
      : Processor(kernel, buffers), op_(std::get<Convolve>(kernel.op)), reach_(reach) {}

  void Advance(Block& block, bool last) override {
    const Range window{FirstNeeded(), input().rows()};
    const int64_t count = (last ? window.end + reach_.growth : ReadyRows(window.end)) - done_;
    // A signal that ends before its first output gets the errors and results of a whole array.
    const bool whole = last && done_ == 0;
    if (count <= 0 && !whole) return;
    Convolve op = op_;
    if (!whole) op.excerpt = {.origin = done_ + reach_.origin - window.begin, .outputs = count};
    Write(std::max<int64_t>(count, 0), block.Repeat(op, Read(block, window)));
    done_ += std::max<int64_t>(count, 0);
  }

  int64_t FirstNeeded() const override {
    // Mirroring leaves the last row out, and so reaches one further back.
    return std::max<int64_t>(done_ + reach_.origin - (op_.boundary == Boundary::kMirror ? 1 : 0),
                             0);
  }

 private:
  int64_t ReadyRows(int64_t input_rows) const {
    // What lies before the start is then a reflection of rows that may be yet to come.
    const bool reflects = op_.boundary == Boundary::kReflect || op_.boundary == Boundary::kMirror;
    if (reflects && input_rows <= -reach_.origin) return 0;
    return input_rows - (reach_.origin + reach_.taps - 1);
  }

  const Convolve& op_;
  const RowReach reach_;
  int64_t done_ = 0;
};

// Scans each block with the total so far put before it, in the type that the scan accumulates in.
class ScanStage final : public Processor {
 public:
  ScanStage(const Plan::Kernel& kernel, const RowBuffers& buffers, DType result)
      : Processor(kernel, buffers),
        op_(std::get<Scan>(kernel.op)),
        result_(result),
        position_(op_.axis ? input().row_shape() : Shape()),
        total_({static_cast<Reduce::Kind>(op_.kind), op_.axis}, position_, IsFloat(result)) {}

  void Advance(Block& block, bool) override {
    const Range rows = TakeRows();
    if (rows.size() == 0) return;
    const bool widens = IsFloat(result_) && op_.kind <= Scan::Kind::kProd;
    const ValueId x = block.Cast(Read(block, rows)[0], widens ? DType::kFloat64 : result_);
    ArraySpec shape{.shape = input().row_shape()};
    shape.shape.insert(shape.shape.begin(), rows.size());
    if (!op_.axis) shape.shape = {shape.count()};

    ValueId totals = 0;
    if (const std::optional<ValueId> before = total_.Value(block)) {
      const int64_t skipped = ArraySpec{.shape = position_}.count();
      totals = block.Do(Scan{op_.kind, 0, op_.exclusive}, {block.Join(*before, x, position_)});
      totals = block.Do(Splice{{{skipped, skipped + shape.count()}}, shape.shape}, {totals});
    } else {
      totals = block.Do(op_, {x});
    }
    total_.Add(block, {x});
    Write(shape.shape[0], {block.Cast(totals, result_)});
  }

 private:
  const Scan& op_;
  const DType result_;
  // The shape of one position along the scan.
  const Shape position_;
  RunningTotal total_;
};

static_assert(static_cast<int>(Scan::Kind::kProd) == static_cast<int>(Reduce::Kind::kProd) &&
              static_cast<int>(Scan::Kind::kMax) == static_cast<int>(Reduce::Kind::kMax));

}  // namespace

Range Processor::TakeRows() {
  int64_t end = std::numeric_limits<int64_t>::max();
  for (const ValueId id : kernel_.operands) {
    if (buffers_[id]) end = std::min(end, buffers_[id]->rows());
  }
  return {std::exchange(taken_, end), end};
}

std::vector<ValueId> Processor::Read(Block& block, Range rows) const {
  std::vector<ValueId> operands(kernel_.operands.size());
  // Later ones first, so that a mask is on the device before the rows arrive.
  for (size_t i = operands.size(); i-- > 0;) {
    const ValueId id = kernel_.operands[i];
    operands[i] = buffers_[id] ? buffers_[id]->Read(block, rows) : block.Whole(id);
  }
  return operands;
}

void Processor::Write(int64_t rows, const std::vector<ValueId>& results) const {
  for (size_t i = 0; i < results.size(); ++i)
    buffers_[kernel_.results[i]]->Append(rows, results[i]);
}

std::unique_ptr<Processor> NewProcessor(const FlowModel& model, const Plan::Kernel& kernel,
                                        const RowBuffers& buffers) {
  if (!model.CrossesRows(kernel)) return std::make_unique<RowStage>(kernel, buffers);
  const ArraySpec& result = model.plan.values[kernel.results[0]].spec;
  if (std::holds_alternative<Scan>(kernel.op))
    return std::make_unique<ScanStage>(kernel, buffers, result.dtype);
  if (std::holds_alternative<Reduce>(kernel.op)) return NewReduceStage(kernel, buffers, result);
  const std::optional<RowReach> reach = ReachOf(model.plan, kernel);
  CHECK(reach.has_value());
  return std::make_unique<ConvolveStage>(kernel, buffers, *reach);
}

}  // namespace gpulane
