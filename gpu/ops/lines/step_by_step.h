// Runs the steps of a LinePass one after another, on either device.
#pragma once

#include <algorithm>
#include <map>

#include "gpu/ops/lines/line_pass.h"

namespace gpulane {

template <typename Context>
absl::Status RunStepByStep(Stages<Context>& stages, const LinePass& op, const KernelArgs& args) {
  std::map<ValueId, View> views;
  for (size_t i = 0; i < op.inputs.size(); ++i) views[op.inputs[i]] = args.operands[i];
  for (size_t i = 0; i < op.outputs.size(); ++i) views[op.outputs[i]] = args.results[i];
  std::map<ValueId, size_t> last_use;
  for (size_t index = 0; index < op.steps.size(); ++index) {
    for (const ValueId id : op.steps[index].operands) last_use[id] = index;
  }

  // Of the values in between. A later one of the same size takes over the memory.
  std::vector<ValueId> in_scratch;
  const auto place = [&](ValueId id, size_t index) {
    const ArraySpec& spec = op.specs.at(id);
    const auto free = std::ranges::find_if(in_scratch, [&](ValueId other) {
      return last_use[other] < index && views[other].spec.bytes() == spec.bytes();
    });
    last_use.try_emplace(id, index);
    if (free == in_scratch.end()) {
      in_scratch.push_back(id);
      return stages.NewArray(spec);
    }
    return View{{spec}, views[std::exchange(*free, id)].data};
  };

  for (size_t index = 0; index < op.steps.size(); ++index) {
    const LinePass::Step& step = op.steps[index];
    KernelArgs own{.method = args.method};
    for (const ValueId id : step.operands) own.operands.push_back(views.at(id));
    for (const ValueId id : step.results) {
      if (!views.contains(id)) views.emplace(id, place(id, index));
      own.results.push_back(views[id]);
    }
    RETURN_IF_ERROR(std::visit(
        [&](const auto& each) { return stages.Do(each, own.operands, own.results); }, step.op));
  }
  return absl::OkStatus();
}

template <typename Context>
absl::StatusOr<Method> MethodStepByStep(const Context& context, const LinePass& op,
                                        Operands operands) {
  const auto run = [&](Stages<Context>& stages, const KernelArgs& args) {
    return RunStepByStep(stages, op, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<Context>::Measure(context, op, operands, run));
  return Method{"steps", Cost::Passes(static_cast<double>(op.steps.size())), bytes};
}

}  // namespace gpulane
