#include "gpu/plan/plan_builder.h"

#include <algorithm>
#include <utility>

#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/array/convert.h"
#include "gpu/plan/fusion.h"

namespace gpulane {
namespace {

constexpr size_t kMaxNameBytes = 128;

absl::StatusOr<Signature> Describe(const Operation& operation, Operands operands) {
  if (const auto* transform = std::get_if<Transform>(&operation))
    return transform->Describe(operands);
  return std::visit([&](const auto& op) { return op.Describe(operands); }, std::get<Op>(operation));
}

}  // namespace

ValueId PlanBuilder::AddInput(std::string_view name, const ArraySpec& spec, bool weak) {
  const ValueId value = AddValue({.spec = spec, .weak = weak});
  plan_.inputs.push_back({std::string(name), value});
  return value;
}

ValueId PlanBuilder::AddConstant(const ArraySpec& spec, bool weak, const absl::Cord& bytes) {
  std::vector<std::byte> elements(bytes.size());
  char* to = reinterpret_cast<char*>(elements.data());
  for (const std::string_view chunk : bytes.Chunks()) to = std::ranges::copy(chunk, to).out;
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

absl::StatusOr<ValueId> PlanBuilder::Find(std::string_view name) const {
  const auto found = names_.find(name);
  if (found != names_.end()) return found->second;
  return InvalidArgument("no input or earlier step's output is named ", Quote(name));
}

void PlanBuilder::BeginStep(Plan::Step step) {
  step_ = static_cast<int>(plan_.steps.size());
  plan_.steps.push_back(std::move(step));
}

absl::StatusOr<ValueId> PlanBuilder::Apply(const Operation& operation,
                                           std::vector<ValueId> operands, bool names_algorithm) {
  ASSIGN_OR_RETURN(const Signature signature, Describe(operation, plan_.OperandsOf(operands)));
  for (size_t i = 0; i < operands.size(); ++i) {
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
    plan_.values[operands[i]].integral = !IsFloat(from);
  }

  Plan::Kernel& kernel = AddKernel(operation, std::move(operands), signature);
  if (names_algorithm) kernel.owners = {step_};
  const std::vector<ValueId> results = kernel.results;
  last_results_.clear();
  for (size_t i = 0; i < results.size(); ++i) {
    const Signature::Result& result = signature.results[i];
    ASSIGN_OR_RETURN(const ValueId value,
                     CastOnDevice(results[i], result.cast_to.value_or(result.spec.dtype)));
    last_results_.push_back({std::string(result.name), value});
  }
  return last_results_.front().value;
}

absl::Status PlanBuilder::NameResults(std::span<const std::string> names) {
  if (names.size() > last_results_.size()) {
    return InvalidArgument("outputs has ", names.size(), " names but the step has ",
                           last_results_.size(), " results");
  }
  for (size_t i = 0; i < names.size(); ++i) {
    RETURN_IF_ERROR(Name(last_results_[i].value, names[i]));
    last_results_[i].name = names[i];
  }
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanBuilder::Build(std::span<const std::string> outputs,
                                        std::optional<std::span<const std::string>> kept) && {
  RETURN_IF_ERROR(ChooseOutputs(outputs));
  if (kept) RETURN_IF_ERROR(Keep(*kept));
  FuseElementwise(plan_);
  MarkUsed();
  return std::move(plan_);
}

absl::StatusOr<Plan> PlanBuilder::BuildUnfused(std::span<const std::string> outputs) && {
  RETURN_IF_ERROR(ChooseOutputs(outputs));
  return std::move(plan_);
}

absl::Status PlanBuilder::ChooseOutputs(std::span<const std::string> outputs) {
  if (outputs.empty()) plan_.outputs = std::move(last_results_);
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

Plan::Kernel& PlanBuilder::AddKernel(const Operation& operation, std::vector<ValueId> operands,
                                     const Signature& signature) {
  const auto* transform = std::get_if<Transform>(&operation);
  Plan::Kernel kernel{.op = transform != nullptr ? Elementwise::Of(transform->function, signature)
                                                 : std::get<Op>(operation),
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
  bool shared = kernel.elementwise();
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
  const Transform cast{Function::kCast, to};
  ASSIGN_OR_RETURN(const Signature signature, cast.Describe(plan_.OperandsOf({&value, 1})));
  return AddKernel(cast, {value}, signature).results.front();
}

ValueId PlanBuilder::CastConstant(ValueId value, DType to) {
  const Operand from = plan_.values[value].AsOperand();
  const ArraySpec spec{to, from.spec.shape};
  std::vector<std::byte> elements(spec.bytes());
  ConvertAll(from.spec.dtype, from.constant, to, elements.data(), spec.count());
  return AddValue({.spec = spec, .constant = std::move(elements)});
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
    if (value.origin && value.origin->device != ExternalMemory::kHost) {
      return InvalidArgument("the output ", Quote(output.name),
                             " is stored already; store a copy step's result");
    }
    value.kept = true;
  }
  return absl::OkStatus();
}

void PlanBuilder::MarkUsed() {
  for (const Plan::Kernel& kernel : plan_.kernels) {
    for (const ValueId id : kernel.operands) plan_.values[id].used = true;
    for (const ValueId id : kernel.written()) plan_.values[id].used = true;
  }
  for (const auto* ports : {&plan_.inputs, &plan_.outputs}) {
    for (const Plan::Port& port : *ports) plan_.values[port.value].used = true;
  }
}

}  // namespace gpulane
