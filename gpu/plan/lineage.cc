#include "gpu/plan/lineage.h"

#include <span>
#include <tuple>

namespace gpulane {
namespace {

Lineage Follow(const AxisMap& map, int rank, std::span<const Lineage* const> operands) {
  Lineage result{.axes = std::vector<std::optional<Lineage::Axis>>(rank)};
  // Of one input's axes, that of the operand with most axes counts, and then the least changed.
  using Preference = std::tuple<int, int64_t, bool, bool>;
  std::vector<Preference> chosen(rank);
  for (const AxisMap::Link& link : map.links) {
    const Lineage& operand = *operands[link.operand];
    std::optional<Lineage::Axis> origin = operand.axes[link.operand_axis];
    if (!origin) continue;
    origin->reordered |= link.reordered;
    origin->reduced |= link.reduced;
    const Preference preference{origin->input, -std::ssize(operand.axes), origin->reduced,
                                origin->reordered};
    if (result.axes[link.axis] && chosen[link.axis] <= preference) continue;
    result.axes[link.axis] = origin;
    chosen[link.axis] = preference;
  }
  for (const int operand : map.values) {
    const std::optional<int> input = operands[operand]->values_from;
    if (input && (!result.values_from || input < result.values_from)) result.values_from = input;
  }
  return result;
}

}  // namespace

std::vector<Lineage> TraceLineage(const Plan& plan) {
  std::vector<Lineage> lineages(plan.values.size());
  for (size_t id = 0; id < lineages.size(); ++id)
    lineages[id].axes.resize(plan.values[id].spec.rank());
  for (int input = 0; input < std::ssize(plan.named_inputs); ++input) {
    Lineage& lineage = lineages[plan.named_inputs[input].value];
    lineage.values_from = input;
    for (int axis = 0; axis < std::ssize(lineage.axes); ++axis) lineage.axes[axis] = {input, axis};
  }
  for (const Plan::Kernel& kernel : plan.kernels) {
    std::vector<const Lineage*> operands;
    operands.reserve(kernel.operands.size());
    for (const ValueId id : kernel.operands)
      operands.push_back(&lineages[plan.values[id].cast_from.value_or(id)]);
    for (int result = 0; result < std::ssize(kernel.results); ++result) {
      const ValueId id = kernel.results[result];
      lineages[id] = Follow(kernel.op.MapAxes(plan.OperandsOf(kernel.operands), result),
                            plan.values[id].spec.rank(), operands);
    }
  }
  return lineages;
}

}  // namespace gpulane
