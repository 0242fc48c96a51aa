#include "gpu/flow/pipeline.h"

#include <algorithm>
#include <utility>

namespace gpulane {

Pipeline::Pipeline(FlowModel model, Outlet& outlet)
    : model_(std::move(model)),
      outlet_(outlet),
      signals_(model_.plan.values.size()),
      rows_sent_(model_.plan.outputs.size()) {
  const Plan& plan = model_.plan;
  const auto flows = [&](ValueId id) { return model_.Flows(id); };
  for (ValueId id = 0; id < std::ssize(plan.values); ++id) {
    if (flows(id)) signals_[id] = std::make_unique<Signal>(plan.values[id].spec);
  }
  for (const Plan::Kernel& kernel : plan.kernels) {
    if (std::ranges::any_of(kernel.operands, flows))
      stages_.push_back(NewStage(model_, kernel, signals_));
  }
  for (int port = 0; port < std::ssize(plan.outputs); ++port) {
    if (flows(plan.outputs[port].value)) outlet_.Announce(port, model_.SpecOf(plan.outputs[port]));
  }
}

std::shared_ptr<Block> Pipeline::Next(const Portion& portion) {
  for (size_t i = 0; i < model_.streams.size(); ++i)
    signals_[model_.streams[i].value]->Append(portion.rows, portion.bytes[i]);
  auto block = std::make_shared<Block>(model_);
  for (const std::unique_ptr<Stage>& stage : stages_) {
    block->WorkFor(stage->kernel());
    stage->Advance(*block, portion.last);
  }
  FetchOutputs(*block, portion.last);
  if (!portion.last) KeepNeededRows(*block);
  return block;
}

void Pipeline::FetchOutputs(Block& block, bool last) {
  for (int port = 0; port < std::ssize(model_.plan.outputs); ++port) {
    const ValueId value = model_.plan.outputs[port].value;
    if (Signal* signal = signals_[value].get()) {
      const Range rows{std::exchange(rows_sent_[port], signal->rows()), signal->rows()};
      if (rows.size() == 0) continue;
      block.Fetch(signal->Read(block, rows),
                  [this, port](const HostArray& array) { outlet_.Emit(port, array.bytes); });
    } else if (last) {
      block.Fetch(block.Whole(value), [this, port](const HostArray& array) {
        outlet_.Announce(port, array.spec);
        outlet_.Emit(port, array.bytes);
      });
    }
  }
}

void Pipeline::KeepNeededRows(Block& block) {
  std::vector<int64_t> first(signals_.size(), std::numeric_limits<int64_t>::max());
  for (const std::unique_ptr<Stage>& stage : stages_) {
    for (const ValueId id : stage->kernel().operands)
      first[id] = std::min(first[id], stage->FirstNeeded());
  }
  for (size_t id = 0; id < signals_.size(); ++id) {
    if (signals_[id]) signals_[id]->KeepFrom(block, std::min(first[id], signals_[id]->rows()));
  }
}

}  // namespace gpulane
