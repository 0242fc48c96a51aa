#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gpu/flow/row_buffer.h"

namespace gpulane {

// For each value of the model, its Signal if it flows.
using Signals = std::vector<std::unique_ptr<Signal>>;

// One kernel of the model that reads flowing values, and what it remembers between blocks.
class Stage {
 public:
  // Both must outlive it.
  Stage(const Plan::Kernel& kernel, const Signals& signals) : kernel_(kernel), signals_(signals) {}
  virtual ~Stage() = default;

  const Plan::Kernel& kernel() const { return kernel_; }

  // Adds to `block` all that the rows so far allow. With `last`, no more will come.
  virtual void Advance(Block& block, bool last) = 0;

  // The first row of its operands that it may read again.
  virtual int64_t FirstNeeded() const { return taken_; }

 protected:
  Signal& input() const { return *signals_[kernel_.operands[0]]; }

  // The rows that all of its flowing operands have, and that it has not taken before.
  Range TakeRows();

  // Those rows of the flowing operands, and all of the others.
  std::vector<ValueId> Read(Block& block, Range rows) const;

  // Makes `results` the next `rows` rows of the kernel's.
  void Write(int64_t rows, const std::vector<ValueId>& results) const;

 private:
  const Plan::Kernel& kernel_;
  const Signals& signals_;
  int64_t taken_ = 0;
};

std::unique_ptr<Stage> NewStage(const FlowModel& model, const Plan::Kernel& kernel,
                                const Signals& signals);

}  // namespace gpulane
