#pragma once

#include <memory>
#include <vector>

#include "gpu/flow/block_splitter.h"
#include "gpu/flow/processor.h"

namespace gpulane {

// Turns each block of a flow into an ordinary job. Between two of those, all of its state is on
// the host, so a flow that waits holds nothing on a device. Not thread-safe.
class Pipeline {
 public:
  // Where the outputs go, by their position in the model's plan.
  class Receiver {
   public:
    virtual ~Receiver() = default;
    // Comes before an output's bytes: at once for one that flows, and otherwise at the end.
    virtual void Announce(int port, const ArraySpec& spec) = 0;
    virtual void Emit(int port, const absl::Cord& bytes) = 0;
  };

  // The model has nothing unmeasured, unless it is only to be planned. `receiver` must outlive it.
  Pipeline(FlowModel model, Receiver& receiver);

  // Build the block, run its job if it has one, and deliver it, before asking for the next.
  std::shared_ptr<Block> Next(const BlockInput& input);

 private:
  void FetchOutputs(Block& block, bool last);
  void KeepNeededRows(Block& block);

  const FlowModel model_;
  Receiver& receiver_;
  RowBuffers buffers_;
  std::vector<std::unique_ptr<Processor>> processors_;
  // For each output.
  std::vector<int64_t> rows_sent_;
};

// A block that finds the lengths of the model's `unmeasured` values. Both outlive it.
std::shared_ptr<Block> BlockToMeasure(const FlowModel& model, std::vector<int64_t>& lengths);

// The plan of a block that has as many rows as one can on a device with this much memory, to tell
// how the flow would run.
absl::StatusOr<Plan> PlanFullBlock(FlowModel model, int64_t memory_budget);

}  // namespace gpulane
