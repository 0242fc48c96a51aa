#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gpu/plan/plan_builder.h"
#include "gpulane/v1/array.pb.h"

namespace gpulane::server {

// Adds the operations of one step to a plan.
//
// So that its users can read as formulas, an error sticks. After one, the other methods do nothing.
class StepBuilder {
 public:
  // With `may_be_scalar`, a single plain number without a shape has no axes, and not one.
  using ArrayAdder =
      absl::FunctionRef<absl::StatusOr<ValueId>(const v1::Array&, bool may_be_scalar)>;

  // `plan` has begun the step. All must outlive this.
  StepBuilder(PlanBuilder& plan, std::string_view name, std::optional<ValueId> input,
              ArrayAdder add_array)
      : plan_(plan), name_(name), input_(input), add_array_(add_array) {}

  ValueId Input();
  // One of the step's own arrays. `field` is for errors.
  ValueId Field(std::string_view field, const v1::Array& array, bool may_be_scalar = false);
  // The same, for one that is to be promoted with the input. No type holds both uint64 and int64,
  // so beside uint64, weak integers that are not negative become that.
  ValueId FieldLikeInput(std::string_view field, const v1::Array& array,
                         bool may_be_scalar = false);
  // In float64: with no axes, and with one. At most PlanBuilder::kMaxConstantBytes.
  ValueId Number(double number);
  ValueId Numbers(std::span<const double> numbers);
  // In complex64.
  ValueId ImaginaryUnit();

  // The same value in that type.
  ValueId As(ValueId value, DType dtype);

  // These give the first result. The step's algorithm is named after what it does, and not after
  // what helps that.
  ValueId Do(const Op& op, std::vector<ValueId> operands) {
    return Apply(op, std::move(operands), true);
  }
  ValueId Help(const Op& op, std::vector<ValueId> operands) {
    return Apply(op, std::move(operands), false);
  }

  // Another result of the last of those.
  ValueId Result(int index) const;

  // The step's results, if they are not those of its last operation.
  void Return(std::vector<Plan::Port> results);

  // After an error, these are of a single float32.
  Operand OperandOf(ValueId value) const;
  ArraySpec SpecOf(ValueId value) const { return OperandOf(value).spec; }

  const absl::Status& status() const { return status_; }

 private:
  ValueId Apply(const Op& op, std::vector<ValueId> operands, bool names_algorithm);
  ValueId Constant(const Shape& shape, std::span<const double> numbers);
  ValueId Keep(const absl::StatusOr<ValueId>& value);

  PlanBuilder& plan_;
  const std::string_view name_;
  const std::optional<ValueId> input_;
  const ArrayAdder add_array_;
  absl::Status status_;
};

}  // namespace gpulane::server
