#include "gpu/flow/model.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/byte_size.h"
#include "base/limit.h"
#include "base/quote.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane {
namespace {

using Role = FlowModel::Role;

// What a flow may hold on the host from one block to the next.
constexpr int64_t kMaxHeldBytes = kGiB;

constexpr int64_t kMaxBlockBytes = 32 * kMiB;
// A block's rows are also widened and spliced, and other jobs need room beside it.
constexpr int64_t kBlocksInMemory = 32;

bool Reads(const FlowModel& model, const Plan::Kernel& kernel, Role role) {
  return std::ranges::any_of(kernel.operands, [&](ValueId id) { return model.roles[id] == role; });
}

// For a kernel that reads a flowing value.
absl::StatusOr<FlowRule> RuleOf(const FlowModel& model, const Plan::Kernel& kernel) {
  if (Reads(model, kernel, Role::kLate))
    return InvalidArgument("it reads a reduction that is known only after the last row");
  std::vector<Operand> operands = model.plan.OperandsOf(kernel.operands);
  for (size_t i = 0; i < operands.size(); ++i) operands[i].flows = model.Flows(kernel.operands[i]);
  return kernel.op.Flow(operands);
}

absl::Status FindStreams(FlowModel& model) {
  for (size_t i = 0; i < model.elements.size(); ++i) {
    if (!model.elements[i].empty()) continue;
    const Plan::Port& input = model.plan.inputs[i];
    const ArraySpec& spec = model.plan.SpecOf(input);
    if (spec.rank() == 0 || RowBytes(spec) == 0)
      return InvalidArgument("input ", Quote(input.name), " has no rows of elements to flow");
    model.streams.push_back(input);
    if (spec.shape[0] != model.plan.SpecOf(model.streams[0]).shape[0])
      return InvalidArgument("the inputs that flow must have the same first length");
    model.roles[input.value] = Role::kFlowing;
  }
  if (!model.streams.empty()) return absl::OkStatus();
  return InvalidArgument("no input flows; give one a dtype, a shape and no elements");
}

absl::Status CannotFlow(const FlowModel& model, const Plan::Kernel& kernel,
                        const absl::Status& why) {
  const Plan::Step& step = model.plan.steps[kernel.steps.begin];
  return Within(step.label,
                Within(absl::StrCat(step.operation, " cannot flow"), WithReason(kCannotFlow, why)));
}

absl::Status AssignRoles(FlowModel& model) {
  for (const Plan::Kernel& kernel : model.plan.kernels) {
    std::optional<FlowRule>& rule = model.rules.emplace_back();
    Role role = Reads(model, kernel, Role::kLate) ? Role::kLate : Role::kFixed;
    if (Reads(model, kernel, Role::kFlowing)) {
      absl::StatusOr<FlowRule> answer = RuleOf(model, kernel);
      if (!answer.ok()) return CannotFlow(model, kernel, answer.status());
      role = std::holds_alternative<FlowIntoTotal>(*answer) ? Role::kLate : Role::kFlowing;
      rule = *std::move(answer);
    }
    for (const ValueId id : kernel.results) model.roles[id] = role;
  }
  return absl::OkStatus();
}

// The first result of each kernel that counts its results and reads nothing that flows.
std::vector<ValueId> FixedCountedValues(const FlowModel& model) {
  std::vector<bool> fixed(model.roles.size(), true);
  for (const Plan::Port& stream : model.streams) fixed[stream.value] = false;
  std::vector<ValueId> counted;
  for (const Plan::Kernel& kernel : model.plan.kernels) {
    const bool all_fixed =
        std::ranges::all_of(kernel.operands, [&](ValueId id) { return fixed[id]; });
    for (const ValueId id : kernel.results) fixed[id] = all_fixed;
    if (all_fixed && kernel.length) counted.push_back(kernel.results[0]);
  }
  return counted;
}

// Gives those their `lengths`, and their true shapes to the values that follow from them.
absl::Status SetLengths(FlowModel& model, std::span<const int64_t> lengths) {
  Plan& plan = model.plan;
  const std::vector<ValueId> counted = FixedCountedValues(model);
  const auto bounded = [&](ValueId id) { return plan.values[id].bound != 0; };
  for (const Plan::Kernel& kernel : plan.kernels) {
    if (std::ranges::any_of(kernel.operands, bounded)) continue;
    const auto measured = std::ranges::find(counted, kernel.results[0]);
    ASSIGN_OR_RETURN(
        const Signature signature,
        Within(plan.LabelOf(kernel), kernel.op.Describe(plan.OperandsOf(kernel.operands))));
    for (size_t i = 0; i < kernel.results.size(); ++i) {
      Plan::Value& value = plan.values[kernel.results[i]];
      value.spec.shape = signature.results[i].spec.shape;
      if (measured != counted.end()) value.spec.shape[0] = lengths[measured - counted.begin()];
      if (measured != counted.end() || !signature.counted) value.bound = 0;
    }
  }
  return absl::OkStatus();
}

// Those of any value that is computed from the rows as they pass.
bool RowsHaveBounds(const FlowModel& model) {
  const auto bounded = [&](ValueId id) { return model.plan.values[id].bound != 0; };
  for (size_t i = 0; i < model.rules.size(); ++i) {
    if (model.rules[i] && std::ranges::any_of(model.plan.kernels[i].results, bounded)) return true;
  }
  return false;
}

double RowsForEach(const Rate& rate) {
  return static_cast<double>(rate.up) / static_cast<double>(rate.down);
}

// Adds the rows that slices hold back, or make another branch hold. Refuses branches that drift
// apart without end.
absl::Status MeasureSlices(FlowModel& model) {
  struct Pace {
    // The product of the steps so far.
    double step = 1;
    // By how many of its own rows it is behind the input.
    int64_t lag = 0;
  };
  std::vector<Pace> paces(model.roles.size());
  for (size_t i = 0; i < model.rules.size(); ++i) {
    const std::optional<FlowRule>& rule = model.rules[i];
    if (!rule) continue;
    const Plan::Kernel& kernel = model.plan.kernels[i];
    const auto flows = [&](ValueId id) { return model.Flows(id); };
    Pace pace = paces[*std::ranges::find_if(kernel.operands, flows)];
    for (const ValueId id : kernel.operands | std::views::filter(flows)) {
      if (std::abs(paces[id].step / pace.step - 1) > 1e-14) {
        return CannotFlow(
            model, kernel,
            InvalidArgument(
                "its arrays were sliced with different steps, or have different rates"));
      }
      model.window_rows += std::abs(paces[id].lag - pace.lag);
      pace.lag = std::max(pace.lag, paces[id].lag);
    }
    if (const auto* slice = std::get_if<FlowBySlice>(&*rule)) {
      const int64_t held = std::min(slice->delay(), kMaxHeldBytes);
      const int64_t lag = pace.lag + std::max<int64_t>(slice->start, 0) + held;
      model.window_rows += held;
      pace = {pace.step * static_cast<double>(slice->step),
              std::min(CeilDiv(lag, slice->step), kMaxArrayBytes)};
    }
    if (const auto* window = std::get_if<FlowByWindow>(&*rule)) {
      const double rate = RowsForEach(window->rate);
      const double lag = std::min<double>(static_cast<double>(pace.lag) * rate, kMaxArrayBytes);
      pace = {pace.step / rate, std::llround(lag)};
    }
    for (const ValueId id : kernel.results) paces[id] = pace;
    model.window_rows = std::min(model.window_rows, kMaxArrayBytes);
  }
  return absl::OkStatus();
}

absl::Status MeasureRows(FlowModel& model) {
  // Each factor stops just past the limit, so that nothing overflows.
  const auto capped = [](double number) { return std::min<double>(number, kMaxHeldBytes + 1); };
  const auto whole = [&](double number) { return std::llround(std::ceil(capped(number))); };
  // For each value, its rows for each of the input's.
  std::vector<double> rows(model.roles.size(), 1);
  for (size_t i = 0; i < model.rules.size(); ++i) {
    const std::optional<FlowRule>& rule = model.rules[i];
    if (!rule) continue;
    const Plan::Kernel& kernel = model.plan.kernels[i];
    double most = 1.0 / kMaxHeldBytes;
    for (const ValueId id : kernel.operands) most = std::max(most, model.Flows(id) ? rows[id] : 0);
    if (const auto* carry = std::get_if<FlowByCarry>(&*rule))
      most = capped(most * static_cast<double>(carry->expansion));
    if (const auto* window = std::get_if<FlowByWindow>(&*rule)) {
      model.window_rows += whole(static_cast<double>(window->reach.size()) / std::min(most, 1.0));
      most = capped(most * RowsForEach(window->rate));
    }
    for (const ValueId id : kernel.results) rows[id] = most;
  }
  for (ValueId id = 0; id < std::ssize(model.roles); ++id) {
    if (!model.Flows(id)) continue;
    model.row_bytes += whole(static_cast<double>(RowBytes(model.plan.values[id].spec)) * rows[id]);
  }
  // A branch may have to wait for every window in another.
  const int64_t held_rows = 1 + model.window_rows;
  if (held_rows <= kMaxHeldBytes / model.row_bytes) return absl::OkStatus();
  return PastLimit(
      Limit::kFlowState,
      Exhausted(kJobTooLarge,
                absl::StrCat("this flow would hold ", held_rows, " rows of at least ",
                             FormatBytes(model.row_bytes), " over all steps, and one may hold ",
                             FormatBytes(kMaxHeldBytes))));
}

}  // namespace

absl::StatusOr<FlowModel> FlowModel::Of(Plan plan, std::vector<absl::Cord> elements,
                                        bool rows_known, std::span<const int64_t> lengths) {
  FlowModel model{std::move(plan), std::move(elements), rows_known};
  model.roles.resize(model.plan.values.size(), Role::kFixed);
  RETURN_IF_ERROR(FindStreams(model));
  if (!lengths.empty()) RETURN_IF_ERROR(SetLengths(model, lengths));
  RETURN_IF_ERROR(AssignRoles(model));
  if (RowsHaveBounds(model)) model.unmeasured = FixedCountedValues(model);
  RETURN_IF_ERROR(MeasureSlices(model));
  RETURN_IF_ERROR(MeasureRows(model));
  return model;
}

ArraySpec FlowModel::SpecOf(const Plan::Port& port) const {
  ArraySpec spec = plan.SpecOf(port);
  if (Flows(port.value) && !rows_known) spec.shape[0] = kUnknownRows;
  return spec;
}

int64_t FlowModel::BlockRows(int64_t memory_budget) const {
  return std::max<int64_t>(std::min(kMaxBlockBytes, memory_budget / kBlocksInMemory) / row_bytes,
                           1);
}

}  // namespace gpulane
