#include "gpu/flow/model.h"

#include <algorithm>
#include <utility>

#include "absl/functional/overload.h"
#include "base/byte_size.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/ops/convolve/geometry.h"

namespace gpulane {
namespace {

using Role = FlowModel::Role;

// What a flow may hold on the host from one block to the next.
constexpr int64_t kMaxHeldBytes = kGiB;

constexpr int64_t kMaxBlockBytes = 32 * kMiB;
// A block's rows are also widened and spliced, and other jobs need room beside it.
constexpr int64_t kBlocksInMemory = 32;

bool IsFirst(std::optional<int> axis, int rank) { return !axis || *axis == 0 || *axis == -rank; }

absl::Status CheckElementwise(const FlowModel& model, const Plan::Kernel& kernel) {
  const ArraySpec& result = model.plan.values[kernel.results[0]].spec;
  for (const ValueId id : kernel.operands) {
    const ArraySpec& spec = model.plan.values[id].spec;
    const bool has_rows = spec.rank() == result.rank();
    if (model.Flows(id) && (!has_rows || spec.shape[0] != result.shape[0]))
      return InvalidArgument("broadcasting would move or repeat the rows");
    if (!model.Flows(id) && has_rows && spec.shape[0] != 1)
      return InvalidArgument("an operand that has a value for each row has to flow too");
  }
  return absl::OkStatus();
}

absl::Status CheckConvolve(const FlowModel& model, const Plan::Kernel& kernel, const Convolve& op) {
  const int rank = model.plan.values[kernel.operands[0]].spec.rank();
  if (model.Flows(kernel.operands[1])) return InvalidArgument("its mask has to be in the header");
  if (op.channel_axis && IsFirst(op.channel_axis, rank))
    return InvalidArgument("channel_axis is the axis that flows");
  if (op.boundary == Boundary::kWrap && model.CrossesRows(kernel))
    return InvalidArgument("with boundary wrap, the first rows need the last");
  return absl::OkStatus();
}

// For a kernel that reads a flowing value.
absl::Status CheckFlows(const FlowModel& model, const Plan::Kernel& kernel) {
  const auto reading = [&](Role role) {
    return std::ranges::count(kernel.operands, role, [&](ValueId id) { return model.roles[id]; });
  };
  if (reading(Role::kLate) > 0)
    return InvalidArgument("it reads a reduction that is known only after the last row");
  if (std::holds_alternative<Elementwise>(kernel.op)) return CheckElementwise(model, kernel);
  if (const auto* op = std::get_if<Convolve>(&kernel.op)) return CheckConvolve(model, kernel, *op);
  if (std::holds_alternative<Gather>(kernel.op)) {
    if (model.Flows(kernel.operands[1]))
      return InvalidArgument("its indices have to be in the header");
  } else if (reading(Role::kFixed) > 0) {
    return InvalidArgument("both of its arrays have to flow");
  }
  const bool carries =
      std::holds_alternative<Scan>(kernel.op) || std::holds_alternative<Reduce>(kernel.op);
  if (!carries && model.CrossesRows(kernel)) return InvalidArgument("it needs all rows at once");
  return absl::OkStatus();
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

absl::Status AssignRoles(FlowModel& model) {
  for (const Plan::Kernel& kernel : model.plan.kernels) {
    Role role = Role::kFixed;
    for (const ValueId id : kernel.operands) role = std::max(role, model.roles[id]);
    if (std::ranges::any_of(kernel.operands, [&](ValueId id) { return model.Flows(id); })) {
      const Plan::Step& step = model.plan.steps[kernel.steps.begin];
      RETURN_IF_ERROR(Within(step.label, Within(absl::StrCat(step.operation, " cannot flow"),
                                                CheckFlows(model, kernel))));
      if (std::holds_alternative<Reduce>(kernel.op) && model.CrossesRows(kernel))
        role = Role::kLate;
    }
    for (const ValueId id : kernel.results) model.roles[id] = role;
  }
  return absl::OkStatus();
}

absl::Status Measure(FlowModel& model) {
  // Each factor stops just past the limit, so that nothing overflows.
  const auto capped = [](int64_t number) { return std::min(number, kMaxHeldBytes + 1); };
  // A scan with no axis flattens, and its result has many rows for each of the input's.
  std::vector<int64_t> rows(model.roles.size(), 1);
  for (const Plan::Kernel& kernel : model.plan.kernels) {
    int64_t most = 1;
    for (const ValueId id : kernel.operands) most = std::max(most, model.Flows(id) ? rows[id] : 1);
    if (const auto* scan = std::get_if<Scan>(&kernel.op);
        scan != nullptr && !scan->axis && model.Flows(kernel.operands[0])) {
      const ArraySpec& flattened = model.plan.values[kernel.operands[0]].spec;
      most = capped(most * capped(RowBytes(flattened) / SizeOf(flattened.dtype)));
    }
    for (const ValueId id : kernel.results) rows[id] = most;
  }
  for (ValueId id = 0; id < std::ssize(model.roles); ++id) {
    if (model.Flows(id))
      model.row_bytes += capped(capped(RowBytes(model.plan.values[id].spec)) * rows[id]);
  }
  // A branch may have to wait for every convolution in another.
  int64_t held_rows = 1;
  for (const Plan::Kernel& kernel : model.plan.kernels) {
    if (!std::holds_alternative<Convolve>(kernel.op) || !model.Flows(kernel.results[0])) continue;
    if (const auto reach = ReachOf(model.plan, kernel)) held_rows += reach->taps;
  }
  if (held_rows <= kMaxHeldBytes / model.row_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("this flow would hold ", held_rows, " rows of at least ",
                   FormatBytes(model.row_bytes), " over all steps, and one may hold ",
                   FormatBytes(kMaxHeldBytes), "; make the long axis the first, or use RunStream"));
}

}  // namespace

absl::StatusOr<FlowModel> FlowModel::Of(Plan plan, std::vector<absl::Cord> elements,
                                        bool rows_known) {
  FlowModel model{std::move(plan), std::move(elements), rows_known};
  model.roles.resize(model.plan.values.size(), Role::kFixed);
  RETURN_IF_ERROR(FindStreams(model));
  RETURN_IF_ERROR(AssignRoles(model));
  RETURN_IF_ERROR(Measure(model));
  return model;
}

bool FlowModel::CrossesRows(const Plan::Kernel& kernel) const {
  const int rank = plan.values[kernel.operands[0]].spec.rank();
  return std::visit(
      absl::Overload{[](const Increment&) { return false; },
                     [](const Elementwise&) { return false; },
                     [&](const Convolve&) { return ReachOf(plan, kernel).has_value(); },
                     [&](const auto& op) {
                       if constexpr (requires { op.axis; }) return IsFirst(op.axis, rank);
                       return true;
                     }},
      kernel.op);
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

std::optional<RowReach> ReachOf(const Plan& plan, const Plan::Kernel& convolution) {
  // The plan has been checked, so this succeeds.
  const ResolvedConvolution resolved =
      Resolve(std::get<Convolve>(convolution.op), plan.values[convolution.operands[0]].spec,
              plan.values[convolution.operands[1]].spec)
          .value();
  if (resolved.first_axis != 0) return std::nullopt;
  const ConvolvedAxis& rows = resolved.geometry.rows();
  return RowReach{rows.taps, rows.origin, rows.outputs - rows.length};
}

}  // namespace gpulane
