#include "gpu/flow/pipeline.h"

#include <algorithm>
#include <utility>

#include "base/byte_size.h"
#include "base/status_macros.h"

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
  for (size_t i = 0; i < plan.kernels.size(); ++i) {
    if (const std::optional<FlowRule>& rule = model_.rules[i])
      processors_.push_back(NewProcessor(model_, plan.kernels[i], *rule, buffers_));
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
    if (input.last) block->Check(processor->CheckLengths());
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

std::shared_ptr<Block> BlockToMeasure(const FlowModel& model, std::vector<int64_t>& lengths) {
  auto block = std::make_shared<Block>(model);
  for (const ValueId id : model.unmeasured) {
    block->FetchShape(block->Whole(id), [&lengths](const HostArray& array) {
      lengths.push_back(array.spec.count());
    });
  }
  return block;
}

absl::StatusOr<Plan> PlanFullBlock(FlowModel model, int64_t memory_budget) {
  struct Nobody final : Pipeline::Receiver {
    void Announce(int, const ArraySpec&) override {}
    void Emit(int, const absl::Cord&) override {}
  } nobody;
  // As the last, it has the steps that follow a total too.
  BlockInput input{.rows = model.BlockRows(memory_budget) + model.window_rows, .last = true};
  const absl::Cord zeros(std::string(kMiB, '\0'));
  for (const Plan::Port& stream : model.streams) {
    absl::Cord& bytes = input.bytes.emplace_back();
    while (std::ssize(bytes) < input.rows * RowBytes(model.plan.SpecOf(stream)))
      bytes.Append(zeros);
  }
  Pipeline pipeline(std::move(model), nobody);
  ASSIGN_OR_RETURN(std::optional<Plan> plan, pipeline.Next(input)->Build());
  return std::move(plan).value_or(Plan());
}

}  // namespace gpulane
