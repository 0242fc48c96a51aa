#include "gpu/flow/processor.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/functional/overload.h"
#include "base/status_macros.h"
#include "gpu/ops/carry/carry.h"

namespace gpulane {
namespace {

class RowProcessor final : public Processor {
 public:
  using Processor::Processor;

  void Advance(Block& block, bool) override {
    if (const Range rows = TakeRows(); rows.size() > 0)
      Write(rows.size(), block.Repeat(kernel().op, Read(block, rows)));
  }
};

// Computes each row once, from a window of the input. The boundary rule applies to the window's
// ends, so a row is computed only when it reaches past neither, or past one of the whole input's.
class WindowProcessor final : public Processor {
 public:
  WindowProcessor(const Plan::Kernel& kernel, const RowBuffers& buffers, const FlowByWindow& rule)
      : Processor(kernel, buffers), rule_(rule) {}

  void Advance(Block& block, bool last) override {
    const Range window{FirstNeeded(), input().rows()};
    const int64_t count = (last ? rule_.outputs(window.end) : ReadyRows(window.end)) - done_;
    // An input that ends before its first output gets the errors and results of a whole array.
    const bool whole = last && done_ == 0;
    if (count <= 0 && !whole) return;
    const Excerpt excerpt{NextOrigin() - window.begin, count, rule_.rate.PhaseAt(done_)};
    const Op op = whole ? kernel().op : rule_.excerpt(excerpt);
    Write(std::max<int64_t>(count, 0), block.Repeat(op, Read(block, window)));
    done_ += std::max<int64_t>(count, 0);
  }

  int64_t FirstNeeded() const override {
    if (done_ == 0) return 0;
    return std::max<int64_t>(std::min(NextOrigin(), input().rows()) - rule_.look_back, 0);
  }

 private:
  int64_t NextOrigin() const { return rule_.rate.Advance(done_) + rule_.reach.begin; }

  int64_t ReadyRows(int64_t input_rows) const {
    if (input_rows < rule_.lead_in) return 0;
    return std::min(rule_.rate.RowsBefore(input_rows - (rule_.reach.end - 1)),
                    rule_.outputs(input_rows));
  }

  const FlowByWindow& rule_;
  int64_t done_ = 0;
};

class SliceProcessor final : public Processor {
 public:
  SliceProcessor(const Plan::Kernel& kernel, const RowBuffers& buffers, const FlowBySlice& rule)
      : Processor(kernel, buffers), rule_(rule) {}

  void Advance(Block& block, bool last) override {
    const int64_t rows = input().rows();
    const Range ready{Next(), rule_.stop < 0 ? rows + rule_.stop : std::min(rows, rule_.stop)};
    if (ready.size() <= 0 || (rule_.start < 0 && !last)) return;
    const int64_t count = CeilDiv(ready.size(), rule_.step);
    Write(count, block.Repeat(rule_.from_first(), Read(block, ready)));
    done_ += count;
  }

  int64_t FirstNeeded() const override {
    return rule_.stop >= 0 && Next() >= rule_.stop ? input().rows() : Next();
  }

 private:
  // The first row that it may yet take.
  int64_t Next() const {
    return rule_.start < 0 ? std::max<int64_t>(input().rows() + rule_.start, 0)
                           : rule_.start + done_ * rule_.step;
  }

  const FlowBySlice& rule_;
  int64_t done_ = 0;
};

class CarryProcessor final : public Processor {
 public:
  CarryProcessor(const Plan::Kernel& kernel, const RowBuffers& buffers, const FlowByCarry& rule)
      : Processor(kernel, buffers), state_(rule.start()), expansion_(rule.expansion) {}

  void Advance(Block& block, bool) override {
    if (const Range rows = TakeRows(); rows.size() > 0)
      Write(rows.size() * expansion_, {state_->Next(block, Read(block, rows), rows)});
  }

 private:
  const std::unique_ptr<RunningScan> state_;
  const int64_t expansion_;
};

// The last block defines its result.
class TotalProcessor final : public Processor {
 public:
  TotalProcessor(const Plan::Kernel& kernel, const RowBuffers& buffers, const FlowIntoTotal& rule,
                 ArraySpec result)
      : Processor(kernel, buffers), state_(rule.start()), result_(std::move(result)) {}

  void Advance(Block& block, bool last) override {
    if (const Range rows = TakeRows(); rows.size() > 0) state_->Add(block, Read(block, rows), rows);
    if (!last) return;
    std::optional<ValueId> total = state_->Finish(block);
    // With nothing to reduce, the results and errors are those of a whole array.
    if (!total) total = block.Repeat(kernel().op, Read(block, {0, 0}))[0];
    block.Define(kernel().results[0],
                 block.Reshape(block.Cast(*total, result_.dtype), result_.shape));
  }

 private:
  const std::unique_ptr<RunningReduction> state_;
  const ArraySpec result_;
};

}  // namespace

absl::Status Processor::CheckLengths() const {
  std::optional<int64_t> before;
  for (const ValueId id : kernel_.operands) {
    if (!buffers_[id]) continue;
    const int64_t rows = buffers_[id]->rows();
    if (before && *before != rows)
      return InvalidArgument("its arrays have ended with ", *before, " and ", rows, " rows");
    before = rows;
  }
  return absl::OkStatus();
}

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
                                        const FlowRule& rule, const RowBuffers& buffers) {
  using Made = std::unique_ptr<Processor>;
  return std::visit(
      absl::Overload{
          [&](const FlowByRow&) -> Made { return std::make_unique<RowProcessor>(kernel, buffers); },
          [&](const FlowByWindow& window) -> Made {
            return std::make_unique<WindowProcessor>(kernel, buffers, window);
          },
          [&](const FlowBySlice& slice) -> Made {
            return std::make_unique<SliceProcessor>(kernel, buffers, slice);
          },
          [&](const FlowByCarry& carry) -> Made {
            return std::make_unique<CarryProcessor>(kernel, buffers, carry);
          },
          [&](const FlowIntoTotal& total) -> Made {
            return std::make_unique<TotalProcessor>(kernel, buffers, total,
                                                    model.plan.values[kernel.results[0]].spec);
          }},
      rule);
}

}  // namespace gpulane
