#include "gpu/plan/plan_builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/cord.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/array/convert.h"
#include "gpu/ops/transform/transform.h"
#include "gpu/plan/fusion.h"

namespace gpulane {
namespace {

constexpr size_t kMaxNameBytes = 128;

}  // namespace

PlanBuilder::PlanBuilder(std::span<const Plan::Step> steps) {
  for (const Plan::Step& step : steps) plan_.steps.push_back({step.label, step.operation});
}

ValueId PlanBuilder::AddInput(std::string_view name, const ArraySpec& spec, bool weak) {
  const ValueId value = AddValue({.spec = spec, .weak = weak});
  plan_.inputs.push_back({std::string(name), value});
  return value;
}

ValueId PlanBuilder::AddConstant(const ArraySpec& spec, bool weak, const absl::Cord& bytes) {
  std::vector<std::byte> elements(bytes.size());
  CopyCord(bytes, reinterpret_cast<char*>(elements.data()));
  return AddValue({.spec = spec, .weak = weak, .constant = std::move(elements)});
}

ValueId PlanBuilder::AddExternal(const ArraySpec& spec, bool weak, ExternalMemory origin) {
  return AddValue({.spec = spec, .weak = weak, .origin = std::move(origin)});
}

absl::Status PlanBuilder::Name(ValueId value, std::string_view name) {
  if (name.empty() || name.size() > kMaxNameBytes) {
    return InvalidArgument("name ", Quote(name), " must have 1 to ", kMaxNameBytes, " bytes");
  }
  if (!names_.emplace(name, value).second)
    return InvalidArgument("name ", Quote(name), " is taken");
  return absl::OkStatus();
}

absl::Status PlanBuilder::NameInput(ValueId value, std::string_view name) {
  RETURN_IF_ERROR(Name(value, name));
  plan_.named_inputs.push_back({std::string(name), value});
  return absl::OkStatus();
}

absl::StatusOr<ValueId> PlanBuilder::Find(std::string_view name) const {
  const auto found = names_.find(name);
  if (found != names_.end()) return found->second;
  return InvalidArgument("no input or earlier step's output is named ", Quote(name));
}

void PlanBuilder::BeginStep(Plan::Step step) {
  step_ = static_cast<int>(plan_.steps.size());
  plan_.steps.push_back(std::move(step));
}

absl::StatusOr<ValueId> PlanBuilder::Apply(const Op& op, std::vector<ValueId> operands,
                                           bool names_algorithm) {
  ASSIGN_OR_RETURN(const Signature signature, op.Describe(plan_.OperandsOf(operands)));
  if (const auto& stand_in = signature.stand_in)
    operands[stand_in->operand] = StandInFor(operands[stand_in->operand], stand_in->number);
  // The largest is cast last, where that can be fused with the operation.
  std::vector<size_t> order(operands.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return plan_.values[operands[i]].spec.count(); });
  for (const size_t i : order) {
    const DType from = plan_.values[operands[i]].spec.dtype;
    const DType wanted = signature.operand_types[i];
    if (from == wanted) continue;
    // A small mask or a number stays a constant, which its kernel can take as a parameter.
    if (const Plan::Value& value = plan_.values[operands[i]];
        value.constant && (i > 0 || value.spec.count() == 1)) {
      operands[i] = CastConstant(operands[i], wanted);
    } else {
      ASSIGN_OR_RETURN(operands[i], CastOnDevice(operands[i], wanted));
    }
    plan_.values[operands[i]].integral = !IsInexact(from);
  }

  Plan::Kernel& kernel = AddKernel(op, std::move(operands), signature);
  if (names_algorithm) kernel.owners = {step_};
  const std::vector<ValueId> results = kernel.results;
  std::vector<Plan::Port>& ports = plan_.steps[step_].results;
  ports.clear();
  for (size_t i = 0; i < results.size(); ++i) {
    const Signature::Result& result = signature.results[i];
    ASSIGN_OR_RETURN(const ValueId value,
                     CastOnDevice(results[i], result.cast_to.value_or(result.spec.dtype)));
    ports.push_back({std::string(result.name), value});
  }
  return ports.front().value;
}

absl::StatusOr<ValueId> PlanBuilder::Cast(ValueId value, DType to) {
  return plan_.values[value].constant ? CastConstant(value, to) : CastOnDevice(value, to);
}

absl::Status PlanBuilder::NameResults(std::span<const std::string> names) {
  std::vector<Plan::Port>& results = plan_.steps[step_].results;
  if (names.size() > results.size()) {
    return InvalidArgument("outputs has ", names.size(), " names but the step has ", results.size(),
                           " results");
  }
  for (size_t i = 0; i < names.size(); ++i) {
    RETURN_IF_ERROR(Name(results[i].value, names[i]));
    results[i].name = names[i];
  }
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanBuilder::Build(Names outputs, std::optional<Names> kept) && {
  ASSIGN_OR_RETURN(Plan plan, std::move(*this).BuildUnfused(outputs, kept));
  Fuse(plan);
  return plan;
}

absl::StatusOr<Plan> PlanBuilder::BuildUnfused(Names outputs, std::optional<Names> kept) && {
  RETURN_IF_ERROR(ChooseOutputs(outputs));
  if (kept) RETURN_IF_ERROR(Keep(*kept));
  return std::move(plan_);
}

absl::Status PlanBuilder::ChooseOutputs(std::span<const std::string> outputs) {
  if (outputs.empty()) plan_.outputs = last_results();
  for (const std::string& name : outputs) {
    ASSIGN_OR_RETURN(const ValueId value, Within("outputs", Find(name)));
    plan_.outputs.push_back({name, value});
  }
  for (const Plan::Port& output : plan_.outputs) {
    if (std::ranges::count(plan_.outputs, output.name, &Plan::Port::name) > 1) {
      return InvalidArgument("outputs has ", Quote(output.name), " twice");
    }
  }
  return absl::OkStatus();
}

ValueId PlanBuilder::AddValue(Plan::Value value) {
  plan_.values.push_back(std::move(value));
  return static_cast<ValueId>(plan_.values.size()) - 1;
}

Plan::Kernel& PlanBuilder::AddKernel(const Op& op, std::vector<ValueId> operands,
                                     const Signature& signature) {
  const std::optional<Op> elementwise = op.AsElementwise(signature);
  Plan::Kernel kernel{.op = elementwise && !op.has_kernels() ? *elementwise : op,
                      .elementwise = elementwise,
                      .steps = {step_, step_ + 1},
                      .operands = std::move(operands),
                      .cut = signature.cut,
                      .error = signature.data_error};
  const int bound = BoundOf(kernel, signature);
  for (const Signature::Result& result : signature.results) {
    kernel.results.push_back(
        AddValue({.spec = result.spec, .bound = result.spec.rank() > 0 ? bound : 0}));
  }
  if (signature.counted) kernel.length = AddValue({.spec = {DType::kInt64, {}}});
  if (!kernel.error.ok()) kernel.flag = AddValue({.spec = {DType::kInt32, {}}});
  return plan_.kernels.emplace_back(std::move(kernel));
}

int PlanBuilder::BoundOf(const Plan::Kernel& kernel, const Signature& signature) {
  // An elementwise result is sure to have the shape of its operands if they all share it, but for
  // those with no axes.
  bool shared = kernel.elementwise.has_value();
  int bound = 0;
  for (const ValueId id : kernel.operands) bound = std::max(bound, plan_.values[id].bound);
  for (const ValueId id : kernel.operands) {
    const Plan::Value& value = plan_.values[id];
    shared &= value.spec.rank() == 0 ||
              (value.bound == bound && value.spec.shape == signature.results[0].spec.shape);
  }
  return signature.counted || (bound != 0 && !shared) ? ++bounds_ : bound;
}

absl::StatusOr<ValueId> PlanBuilder::CastOnDevice(ValueId value, DType to) {
  if (plan_.values[value].spec.dtype == to) return value;
  const Op cast = CastTo(to);
  ASSIGN_OR_RETURN(const Signature signature, cast.Describe(plan_.OperandsOf({&value, 1})));
  return AddKernel(cast, {value}, signature).results.front();
}

ValueId PlanBuilder::CastConstant(ValueId value, DType to) {
  const Operand from = plan_.values[value].AsOperand();
  const ArraySpec spec{to, from.spec.shape};
  std::vector<std::byte> elements(spec.bytes());
  ConvertAll(from.spec.dtype, from.constant, to, elements.data(), spec.count());
  return AddValue({.spec = spec, .constant = std::move(elements), .cast_from = value});
}

ValueId PlanBuilder::StandInFor(ValueId value, double number) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(&number, 1));
  return AddValue({.spec = {DType::kFloat64, plan_.values[value].spec.shape},
                   .constant = std::vector(bytes.begin(), bytes.end()),
                   .cast_from = value});
}

absl::Status PlanBuilder::Keep(std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (std::ranges::count(plan_.outputs, name, &Plan::Port::name) == 0) {
      return InvalidArgument("options.store names ", Quote(name),
                             ", which is not one of the outputs");
    }
  }
  for (const Plan::Port& output : plan_.outputs) {
    if (!names.empty() && std::ranges::count(names, output.name) == 0) continue;
    Plan::Value& value = plan_.values[output.value];
    if (value.origin && value.origin->device != ExternalMemory::kHost && !value.origin->exported) {
      return InvalidArgument("the output ", Quote(output.name),
                             " is stored already; store a copy step's result");
    }
    value.kept = true;
  }
  return absl::OkStatus();
}

}  // namespace gpulane
