#include "server/codec/description_codec.h"

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gpu/plan/lineage.h"
#include "server/codec/enum_codec.h"
#include "server/codec/report_codec.h"

namespace gpulane::server {
namespace {

v1::ArrayDescription Encode(const Plan& plan, const Plan::Port& port, const ArraySpec& spec,
                            const Lineage& lineage) {
  v1::ArrayDescription array;
  array.set_name(port.name);
  array.set_dtype(EncodeDtype(spec.dtype));
  array.mutable_shape()->Assign(spec.shape.begin(), spec.shape.end());
  array.set_bounded(plan.values[port.value].bound != 0);
  if (lineage.values_from) array.set_values_from(plan.named_inputs[*lineage.values_from].name);
  for (const std::optional<Lineage::Axis>& axis : lineage.axes) {
    v1::AxisOrigin& origin = *array.add_axes();
    if (!axis) continue;
    origin.set_input(plan.named_inputs[axis->input].name);
    origin.set_axis(axis->axis);
    origin.set_reordered(axis->reordered);
    origin.set_reduced(axis->reduced);
  }
  return array;
}

v1::Description Encode(const Plan& plan, absl::FunctionRef<ArraySpec(const Plan::Port&)> spec_of) {
  const std::vector<Lineage> lineages = TraceLineage(plan);
  const auto encode = [&](const Plan::Port& port) {
    return Encode(plan, port, spec_of(port), lineages[port.value]);
  };
  v1::Description description;
  for (const Plan::Step& step : plan.steps) {
    v1::StepDescription& entry = *description.add_steps();
    entry.set_operation(step.operation);
    for (const Plan::Port& result : step.results) *entry.add_results() = encode(result);
  }
  for (const Plan::Port& output : plan.outputs) *description.add_outputs() = encode(output);
  return description;
}

}  // namespace

v1::Description DescribeArrays(const Plan& plan) {
  return Encode(plan, [&](const Plan::Port& port) { return plan.SpecOf(port); });
}

v1::Description DescribeArrays(const FlowModel& model) {
  return Encode(model.plan, [&](const Plan::Port& port) { return model.SpecOf(port); });
}

void AddEstimate(const Plan& job, const Estimate& estimate, v1::Description& description) {
  *description.mutable_device() = EncodeDevice(*estimate.device);
  const std::vector<std::string> algorithms = AlgorithmsOf(job, estimate.placement);
  for (int step = 0; step < std::ssize(algorithms); ++step)
    description.mutable_steps(step)->set_algorithm(algorithms[step]);
  description.set_memory_bytes(estimate.placement.device_bytes);
  description.set_work(estimate.placement.TotalWork());
}

}  // namespace gpulane::server
