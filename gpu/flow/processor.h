#pragma once

#include <memory>
#include <vector>

#include "gpu/flow/row_buffer.h"

namespace gpulane {

// For each value of the model, its RowBuffer if it flows.
using RowBuffers = std::vector<std::unique_ptr<RowBuffer>>;

// One kernel of the model that reads flowing values, and what it remembers between blocks.
class Processor {
 public:
  // Both must outlive it.
  Processor(const Plan::Kernel& kernel, const RowBuffers& buffers)
      : kernel_(kernel), buffers_(buffers) {}
  virtual ~Processor() = default;

  const Plan::Kernel& kernel() const { return kernel_; }

  // Adds to `block` all that the rows so far allow. With `last`, no more will come.
  virtual void Advance(Block& block, bool last) = 0;

  // Once its flowing operands have ended. Slices of a flow of unknown length may have made them
  // differ.
  absl::Status CheckLengths() const;

  // The first row of its operands that it may read again.
  virtual int64_t FirstNeeded() const { return taken_; }

 protected:
  RowBuffer& input() const { return *buffers_[kernel_.operands[0]]; }

  // The rows that all of its flowing operands have, and that it has not taken before.
  Range TakeRows();

  // Those rows of the flowing operands, and all of the others.
  std::vector<ValueId> Read(Block& block, Range rows) const;

  // Makes `results` the next `rows` rows of the kernel's.
  void Write(int64_t rows, const std::vector<ValueId>& results) const;

 private:
  const Plan::Kernel& kernel_;
  const RowBuffers& buffers_;
  int64_t taken_ = 0;
};

// All must outlive it.
std::unique_ptr<Processor> NewProcessor(const FlowModel& model, const Plan::Kernel& kernel,
                                        const FlowRule& rule, const RowBuffers& buffers);

}  // namespace gpulane
