#include "gpu/runtime/plan_builder.h"

#include <algorithm>
#include <utility>

#include "base/quote.h"
#include "base/status_macros.h"

namespace gpulane {
namespace {

constexpr size_t kMaxNameBytes = 128;

}  // namespace

ValueId PlanBuilder::AddInput(std::string_view name, const ArraySpec& spec, bool weak) {
  const ValueId value = AddValue({.spec = spec, .weak = weak, .used = true});
  plan_.inputs.push_back({std::string(name), value});
  return value;
}

ValueId PlanBuilder::AddConstant(const ArraySpec& spec, bool weak, const absl::Cord& bytes) {
  std::vector<std::byte> elements(bytes.size());
  std::copy(bytes.char_begin(), bytes.char_end(), reinterpret_cast<char*>(elements.data()));
  return AddValue({.spec = spec, .weak = weak, .constant = std::move(elements)});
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

absl::StatusOr<ValueId> PlanBuilder::AddStep(const Op& op, std::vector<ValueId> operands,
                                             std::span<const std::string> names,
                                             std::string label) {
  std::vector<Operand> described(operands.size());
  std::ranges::transform(operands, described.begin(),
                         [&](ValueId operand) { return plan_.values[operand].AsOperand(); });
  ASSIGN_OR_RETURN(const Signature signature,
                   std::visit([&](const auto& each) { return each.Describe(described); }, op));
  if (names.size() > signature.results.size()) {
    return InvalidArgument("outputs has ", names.size(), " names but the step has ",
                           signature.results.size(), " results");
  }

  for (size_t i = 0; i < operands.size(); ++i) {
    const DType wanted = signature.operand_types[i];
    if (described[i].spec.dtype == wanted) continue;
    // A small mask stays a constant, which its kernel can take as a parameter.
    if (i > 0 && plan_.values[operands[i]].constant) {
      operands[i] = CastConstant(operands[i], wanted);
    } else {
      ASSIGN_OR_RETURN(operands[i], CastOnDevice(operands[i], wanted));
    }
  }

  const auto kernel = static_cast<int>(plan_.kernels.size());
  const std::vector<ValueId> results = AddKernel(op, std::move(operands), signature);
  if (!signature.data_error.ok()) {
    plan_.checks.push_back({AddValue({.spec = {DType::kInt32, {}}, .used = true}),
                            Within(label, signature.data_error)});
    plan_.kernels.back().results.push_back(plan_.checks.back().flag);
  }

  last_results_.clear();
  for (size_t i = 0; i < results.size(); ++i) {
    const Signature::Result& result = signature.results[i];
    ASSIGN_OR_RETURN(const ValueId value,
                     CastOnDevice(results[i], result.cast_to.value_or(result.spec.dtype)));
    if (i < names.size()) RETURN_IF_ERROR(Name(value, names[i]));
    last_results_.push_back({i < names.size() ? names[i] : std::string(result.name), value});
  }
  plan_.steps.push_back(
      {std::move(label), std::visit([](const auto& each) { return each.kName; }, op), kernel});
  return last_results_.front().value;
}

absl::StatusOr<Plan> PlanBuilder::Build(std::span<const std::string> outputs) && {
  if (outputs.empty()) plan_.outputs = std::move(last_results_);
  for (const std::string& name : outputs) {
    ASSIGN_OR_RETURN(const ValueId value, Within("outputs", Find(name)));
    plan_.values[value].used = true;
    plan_.outputs.push_back({name, value});
  }
  for (const Plan::Port& output : plan_.outputs) {
    if (std::ranges::count(plan_.outputs, output.name, &Plan::Port::name) > 1) {
      return InvalidArgument("outputs has ", Quote(output.name), " twice");
    }
  }
  return std::move(plan_);
}

ValueId PlanBuilder::AddValue(Plan::Value value) {
  plan_.values.push_back(std::move(value));
  return static_cast<ValueId>(plan_.values.size()) - 1;
}

std::vector<ValueId> PlanBuilder::AddKernel(const Op& op, std::vector<ValueId> operands,
                                            const Signature& signature) {
  for (const ValueId operand : operands) plan_.values[operand].used = true;
  Plan::Kernel& kernel =
      plan_.kernels.emplace_back(op, static_cast<int>(plan_.steps.size()), std::move(operands),
                                 std::vector<ValueId>(), signature.cut);
  for (const Signature::Result& result : signature.results) {
    kernel.results.push_back(AddValue({.spec = result.spec, .used = true}));
  }
  return kernel.results;
}

absl::StatusOr<ValueId> PlanBuilder::CastOnDevice(ValueId value, DType to) {
  if (plan_.values[value].spec.dtype == to) return value;
  const Cast cast{to};
  ASSIGN_OR_RETURN(const Signature signature, cast.Describe({{plan_.values[value].AsOperand()}}));
  return AddKernel(cast, {value}, signature).front();
}

ValueId PlanBuilder::CastConstant(ValueId value, DType to) {
  const Operand from = plan_.values[value].AsOperand();
  const ArraySpec spec{to, from.spec.shape};
  std::vector<std::byte> elements(spec.bytes());
  CastOnHost(from.spec.dtype, from.constant, to, elements.data(), spec.count());
  return AddValue({.spec = spec, .constant = std::move(elements)});
}

}  // namespace gpulane
