#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gpu/plan/plan.h"

namespace gpulane {

// Checks a request piece by piece and makes its Plan. Errors are InvalidArgument; after one, drop
// the builder.
class PlanBuilder {
 public:
  // The most that AddConstant() should be given. Planning reads constants, and must stay quick.
  static constexpr int64_t kMaxConstantBytes = 16 << 10;

  PlanBuilder() = default;
  // With steps to resume.
  explicit PlanBuilder(std::span<const Plan::Step> steps);

  // An array that the job's Source will supply, as the next of Plan::inputs. `spec` is valid.
  ValueId AddInput(std::string_view name, const ArraySpec& spec, bool weak);

  // An array whose elements are at hand. `bytes` has the size that `spec` says.
  ValueId AddConstant(const ArraySpec& spec, bool weak, const absl::Cord& bytes);

  // An array that is in a store or a region.
  ValueId AddExternal(const ArraySpec& spec, bool weak, ExternalMemory origin);

  const ArraySpec& SpecOf(ValueId value) const { return plan_.values[value].spec; }
  Operand OperandOf(ValueId value) const { return plan_.values[value].AsOperand(); }

  // As Operand::integral, for a value that another plan has cast.
  void MarkIntegral(ValueId value) { plan_.values[value].integral = true; }

  // Lets Find() and Build() refer to a value.
  absl::Status Name(ValueId value, std::string_view name);
  // The same, for the next of Plan::named_inputs.
  absl::Status NameInput(ValueId value, std::string_view name);
  absl::StatusOr<ValueId> Find(std::string_view name) const;

  // A step is BeginStep(), one Apply() or more, and perhaps SetResults() and NameResults().
  void BeginStep(Plan::Step step);
  void ResumeStep(int step) { step_ = step; }
  // Appends the operation and the casts that it needs, and gives its first result.
  absl::StatusOr<ValueId> Apply(const Op& op, std::vector<ValueId> operands,
                                bool names_algorithm = true);
  // The same value in another type, for the current step. A constant stays one.
  absl::StatusOr<ValueId> Cast(ValueId value, DType to);
  const std::vector<Plan::Port>& last_results() const { return plan_.steps[step_].results; }
  // In place of those of its last operation.
  void SetResults(std::vector<Plan::Port> results) {
    plan_.steps[step_].results = std::move(results);
  }
  absl::Status NameResults(std::span<const std::string> names);

  // With no `outputs`, the plan returns the results of the last step. Those named in `kept`, or all
  // if that is empty, stay on the device.
  using Names = std::span<const std::string>;
  absl::StatusOr<Plan> Build(Names outputs, std::optional<Names> kept = std::nullopt) &&;

  // The same with a kernel for each operation and each cast, to describe or to make other plans
  // from. Fuse() makes it ready to run.
  absl::StatusOr<Plan> BuildUnfused(Names outputs, std::optional<Names> kept = std::nullopt) &&;

 private:
  absl::Status ChooseOutputs(std::span<const std::string> outputs);
  ValueId AddValue(Plan::Value value);
  Plan::Kernel& AddKernel(const Op& op, std::vector<ValueId> operands, const Signature& signature);
  int BoundOf(const Plan::Kernel& kernel, const Signature& signature);
  absl::StatusOr<ValueId> CastOnDevice(ValueId value, DType to);
  ValueId CastConstant(ValueId value, DType to);
  ValueId StandInFor(ValueId value, double number);
  absl::Status Keep(std::span<const std::string> names);

  Plan plan_;
  absl::flat_hash_map<std::string, ValueId> names_;
  int bounds_ = 0;
  int step_ = 0;
};

}  // namespace gpulane
