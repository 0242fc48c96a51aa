#include "server/codec/steps/step_builder.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "gpu/ops/transform/transform.h"

namespace gpulane::server {
namespace {

// What methods give after an error.
constexpr ValueId kNoValue = -1;

}  // namespace

ValueId StepBuilder::Input() {
  if (input_) return *input_;
  return Keep(InvalidArgument("inputs has 0 entries, but ", name_, " needs one"));
}

ValueId StepBuilder::Field(std::string_view field, const v1::Array& array, bool may_be_scalar) {
  return status_.ok() ? Keep(Within(field, add_array_(array, may_be_scalar))) : kNoValue;
}

ValueId StepBuilder::FieldLikeInput(std::string_view field, const v1::Array& array,
                                    bool may_be_scalar) {
  const ValueId value = Field(field, array, may_be_scalar);
  const Operand numbers = OperandOf(value);
  if (SpecOf(Input()).dtype != DType::kUint64 || !numbers.weak || numbers.constant == nullptr ||
      numbers.spec.dtype != DType::kInt64)
    return value;
  const std::span integers(static_cast<const int64_t*>(numbers.constant), numbers.spec.count());
  const bool negative = std::ranges::any_of(integers, [](int64_t each) { return each < 0; });
  return negative ? value : Help(CastTo(DType::kUint64), {value});
}

ValueId StepBuilder::Number(double number) { return Constant({}, {&number, 1}); }

ValueId StepBuilder::Numbers(std::span<const double> numbers) {
  return Constant({std::ssize(numbers)}, numbers);
}

ValueId StepBuilder::ImaginaryUnit() {
  constexpr float kParts[] = {0, 1};
  const std::string_view bytes(reinterpret_cast<const char*>(kParts), sizeof kParts);
  return plan_.AddConstant({DType::kComplex64}, /*weak=*/false, absl::Cord(bytes));
}

ValueId StepBuilder::As(ValueId value, DType dtype) {
  if (!status_.ok()) return kNoValue;
  return SpecOf(value).dtype == dtype ? value : Keep(plan_.Cast(value, dtype));
}

ValueId StepBuilder::Result(int index) const {
  return status_.ok() ? plan_.last_results()[index].value : kNoValue;
}

void StepBuilder::Return(std::vector<Plan::Port> results) {
  if (status_.ok()) plan_.SetResults(std::move(results));
}

Operand StepBuilder::OperandOf(ValueId value) const {
  if (!status_.ok()) return {};
  return plan_.OperandOf(value);
}

ValueId StepBuilder::Apply(const Op& op, std::vector<ValueId> operands, bool names_algorithm) {
  return status_.ok() ? Keep(plan_.Apply(op, std::move(operands), names_algorithm)) : kNoValue;
}

ValueId StepBuilder::Constant(const Shape& shape, std::span<const double> numbers) {
  const std::string_view bytes(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
  return plan_.AddConstant({DType::kFloat64, shape}, /*weak=*/false, absl::Cord(bytes));
}

ValueId StepBuilder::Keep(const absl::StatusOr<ValueId>& value) {
  status_.Update(value.status());
  return value.value_or(kNoValue);
}

}  // namespace gpulane::server
