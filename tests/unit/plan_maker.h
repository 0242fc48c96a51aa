#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "gpu/device/device.h"
#include "gpu/ops/transform/transform.h"
#include "gpu/plan/plan_builder.h"

namespace gpulane {

// A PlanBuilder that needs no names, for requests that are valid. It aborts on any other.
class PlanMaker {
 public:
  ValueId Input(const Shape& shape, DType dtype = DType::kFloat32) {
    return Named(builder_.AddInput("", {dtype, shape}, /*weak=*/false));
  }

  // An input of float32 zeros that planning can read.
  ValueId Constant(const Shape& shape) {
    const ArraySpec spec{DType::kFloat32, shape};
    const absl::Cord zeros(std::string(spec.bytes(), 0));
    return Named(builder_.AddConstant(spec, /*weak=*/false, zeros));
  }

  // An input of float32 that lies on `device`, with no memory behind it.
  ValueId External(const Shape& shape, int device) {
    return Named(
        builder_.AddExternal({DType::kFloat32, shape}, /*weak=*/false, {.device = device}));
  }

  // The same in exported memory on device 0, so many bytes past an aligned address.
  ValueId Exported(const Shape& shape, DType dtype = DType::kFloat32, int offset = 0) {
    alignas(kAlignment) static std::array<char, kAlignment> memory;
    const ExternalMemory origin{.address = {std::shared_ptr<char>(), memory.data() + offset},
                                .device = 0,
                                .exported = true};
    return Named(builder_.AddExternal({dtype, shape}, /*weak=*/false, origin));
  }

  ValueId Step(const Op& op, std::vector<ValueId> operands) {
    builder_.BeginStep({});
    const absl::StatusOr<ValueId> result = builder_.Apply(op, std::move(operands));
    CHECK_OK(result);
    return *result;
  }

  ValueId Call(Function function, std::vector<ValueId> operands) {
    return Step(Transform{function}, std::move(operands));
  }

  // So many steps of `op`, each on the result of the one before.
  ValueId Repeat(int steps, const Op& op, ValueId value) {
    for (int step = 0; step < steps; ++step) value = Step(op, {value});
    return value;
  }

  const ArraySpec& SpecOf(ValueId value) const { return builder_.SpecOf(value); }

  // With no `outputs`, the plan returns the results of the last step. If `kept`, they all stay on
  // the device.
  Plan Build(const std::vector<ValueId>& outputs = {}, bool kept = false) const {
    PlanBuilder builder = builder_;
    std::vector<std::string> names;
    for (const ValueId output : outputs) {
      names.push_back(absl::StrCat("output", names.size()));
      CHECK_OK(builder.Name(output, names.back()));
    }
    return std::move(builder)
        .Build(names, kept ? std::optional(PlanBuilder::Names()) : std::nullopt)
        .value();
  }

  Plan BuildUnfused() const { return PlanBuilder(builder_).BuildUnfused({}).value(); }

 private:
  ValueId Named(ValueId input) {
    CHECK_OK(builder_.NameInput(input, absl::StrCat("input", input)));
    return input;
  }

  PlanBuilder builder_;
};

}  // namespace gpulane
