#include "gpu/flow/pipeline.h"

#include <algorithm>
#include <utility>

namespace gpulane {

Pipeline::Pipeline(FlowModel model, Receiver& receiver)
    : model_(std::move(model)),
      receiver_(receiver),
      buffers_(model_.plan.values.size()),
      rows_sent_(model_.plan.outputs.size()) {
  const Plan& plan = model_.plan;
  const auto flows = [&](ValueId id) { return model_.Flows(id); };
  for (ValueId id = 0; id < std::ssize(plan.values); ++id) {
    if (flows(id)) buffers_[id] = std::make_unique<RowBuffer>(plan.values[id].spec);
  }
  for (const Plan::Kernel& kernel : plan.kernels) {
    if (std::ranges::any_of(kernel.operands, flows))
      processors_.push_back(NewProcessor(model_, kernel, buffers_));
  }
  for (int port = 0; port < std::ssize(plan.outputs); ++port) {
    if (flows(plan.outputs[port].value))
      receiver_.Announce(port, model_.SpecOf(plan.outputs[port]));
  }
}

std::shared_ptr<Block> Pipeline::Next(const BlockInput& input) {
  for (size_t i = 0; i < model_.streams.size(); ++i)
    buffers_[model_.streams[i].value]->Append(input.rows, input.bytes[i]);
  auto block = std::make_shared<Block>(model_);
  for (const std::unique_ptr<Processor>& processor : processors_) {
    block->WorkFor(processor->kernel());
    processor->Advance(*block, input.last);
  }
  FetchOutputs(*block, input.last);
  if (!input.last) KeepNeededRows(*block);
  return block;
}

void Pipeline::FetchOutputs(Block& block, bool last) {
  for (int port = 0; port < std::ssize(model_.plan.outputs); ++port) {
    const ValueId value = model_.plan.outputs[port].value;
    if (RowBuffer* buffer = buffers_[value].get()) {
      const Range rows{std::exchange(rows_sent_[port], buffer->rows()), buffer->rows()};
      if (rows.size() == 0) continue;
      block.Fetch(buffer->Read(block, rows),
                  [this, port](const HostArray& array) { receiver_.Emit(port, array.bytes); });
    } else if (last) {
      block.Fetch(block.Whole(value), [this, port](const HostArray& array) {
        receiver_.Announce(port, array.spec);
        receiver_.Emit(port, array.bytes);
      });
    }
  }
}

void Pipeline::KeepNeededRows(Block& block) {
  std::vector<int64_t> first(buffers_.size(), std::numeric_limits<int64_t>::max());
  for (const std::unique_ptr<Processor>& processor : processors_) {
    for (const ValueId id : processor->kernel().operands)
      first[id] = std::min(first[id], processor->FirstNeeded());
  }
  for (size_t id = 0; id < buffers_.size(); ++id) {
    if (buffers_[id]) buffers_[id]->KeepFrom(block, std::min(first[id], buffers_[id]->rows()));
  }
}

}  // namespace gpulane
