#include "gpu/flow/block.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/status_macros.h"

namespace gpulane {
namespace {

// What methods give after an error.
constexpr ValueId kNoValue = -1;

absl::Cord BytesOf(const void* data, int64_t size) {
  return absl::Cord(std::string_view(static_cast<const char*>(data), size));
}

}  // namespace

void Block::WorkFor(const Plan::Kernel& kernel) {
  kernel_ = &kernel;
  builder_.ResumeStep(static_cast<int>(kernel.steps.begin));
}

void Block::Check(const absl::Status& status) {
  status_.Update(Within(model_.plan.LabelOf(*kernel_), status));
}

ValueId Block::Load(const HostArray& array) {
  if (array.spec.bytes() <= PlanBuilder::kMaxConstantBytes)
    return builder_.AddConstant(array.spec, /*weak=*/false, array.bytes);
  inputs_.push_back(array.bytes);
  return builder_.AddInput("", array.spec, /*weak=*/false);
}

ValueId Block::Do(const Op& op, std::vector<ValueId> operands) {
  if (!status_.ok()) return kNoValue;
  // Whatever else is done for a step is no part of its algorithm's name.
  const bool names_algorithm = !kernel_->owners.empty() && op.kind() == kernel_->op.kind();
  const absl::StatusOr<ValueId> result = builder_.Apply(op, std::move(operands), names_algorithm);
  Check(result.status());
  return result.value_or(kNoValue);
}

ValueId Block::Result(int index) const {
  return status_.ok() ? builder_.last_results()[index].value : kNoValue;
}

ArraySpec Block::SpecOf(ValueId value) const {
  return status_.ok() ? builder_.SpecOf(value) : ArraySpec{.shape = {0}};
}

std::vector<ValueId> Block::Repeat(const Op& op, std::vector<ValueId> operands) {
  for (size_t i = 0; i < operands.size() && status_.ok(); ++i) {
    if (model_.plan.values[kernel_->operands[i]].integral) builder_.MarkIntegral(operands[i]);
  }
  Do(op, std::move(operands));
  std::vector<ValueId> results(kernel_->results.size(), kNoValue);
  if (status_.ok())
    std::ranges::transform(builder_.last_results(), results.begin(), &Plan::Port::value);
  return results;
}

ValueId Block::Whole(ValueId in_model) {
  if (const auto found = wholes_.find(in_model); found != wholes_.end()) return found->second;
  const Plan& plan = model_.plan;
  const Plan::Value& value = plan.values[in_model];
  if (value.origin) {
    Define(in_model, builder_.AddExternal(value.spec, /*weak=*/false, *value.origin));
  } else if (value.constant) {
    const absl::Cord bytes = BytesOf(value.constant->data(), value.spec.bytes());
    Define(in_model, builder_.AddConstant(value.spec, /*weak=*/false, bytes));
  } else if (const auto input = std::ranges::find(plan.inputs, in_model, &Plan::Port::value);
             input != plan.inputs.end()) {
    Define(in_model, Load({value.spec, model_.elements[input - plan.inputs.begin()]}));
  } else {
    const Plan::Kernel& maker = *std::ranges::find_if(plan.kernels, [&](const Plan::Kernel& each) {
      return std::ranges::count(each.results, in_model) > 0;
    });
    std::vector<ValueId> operands(maker.operands.size());
    std::ranges::transform(maker.operands, operands.begin(), [&](ValueId id) { return Whole(id); });
    const Plan::Kernel* const asker = kernel_;
    WorkFor(maker);
    const std::vector<ValueId> results = Repeat(maker.op, std::move(operands));
    for (size_t i = 0; i < results.size(); ++i) {
      // The block's plan would have only the bound of a length that the model has measured.
      const Plan::Value& result = plan.values[maker.results[i]];
      const bool measured = maker.length && result.bound == 0;
      Define(maker.results[i],
             measured ? Concatenate({results[i]}, {{0, result.spec.count()}}, result.spec.shape)
                      : results[i]);
    }
    if (asker != nullptr) WorkFor(*asker);
  }
  return wholes_.at(in_model);
}

std::optional<ValueId> Block::Get(const Carry& carry) {
  if (const auto found = carried_.find(&carry); found != carried_.end()) return found->second;
  if (!carry) return std::nullopt;
  return carried_[&carry] = Load(*carry);
}

void Block::Set(Carry& carry, ValueId value) {
  carried_[&carry] = value;
  Fetch(value, [&carry](const HostArray& array) { carry = {array.spec, Detach(array.bytes)}; });
}

void Block::Fetch(ValueId value, Receiver receiver) {
  fetched_.push_back({value, std::move(receiver)});
}

void Block::FetchShape(ValueId value, Receiver receiver) {
  fetched_.push_back({.value = value, .receiver = std::move(receiver), .shape_only = true});
}

absl::StatusOr<std::optional<Plan>> Block::Build() {
  RETURN_IF_ERROR(status_);
  if (fetched_.empty()) return std::nullopt;
  std::vector<std::string> names;
  for (const Fetched& each : fetched_) {
    RETURN_IF_ERROR(builder_.Name(each.value, names.emplace_back(absl::StrCat(names.size()))));
  }
  return std::move(builder_).Build(names);
}

void Block::Deliver() {
  for (Fetched& each : std::exchange(fetched_, {})) each.receiver(std::move(each.array));
}

std::optional<Piece> Block::Take(int64_t max_bytes) {
  const auto input = std::ranges::find(inputs_, false, &absl::Cord::empty);
  if (input == inputs_.end()) return std::nullopt;
  Piece piece{static_cast<int>(input - inputs_.begin()), input->Subcord(0, max_bytes)};
  input->RemovePrefix(piece.bytes.size());
  return piece;
}

absl::StatusOr<char*> Block::Begin(int port, const ArraySpec& spec) {
  fetched_[port].array.spec = spec;
  return nullptr;
}

int64_t Block::Room() { return std::numeric_limits<int64_t>::max(); }

void Block::Put(Piece piece) {
  Fetched& fetched = fetched_[piece.port];
  if (!fetched.shape_only) fetched.array.bytes.Append(std::move(piece.bytes));
}

}  // namespace gpulane
