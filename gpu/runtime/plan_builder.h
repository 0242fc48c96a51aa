#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gpu/runtime/plan.h"

namespace gpulane {

// Checks a request piece by piece and makes its Plan. Errors are InvalidArgument; after one, drop
// the builder.
class PlanBuilder {
 public:
  // The most that AddConstant() should be given. Planning reads constants, and must stay quick.
  static constexpr int64_t kMaxConstantBytes = 16 << 10;

  // An array that the job's Source will supply, as the next of Plan::inputs. `spec` is valid.
  ValueId AddInput(std::string_view name, const ArraySpec& spec, bool weak);

  // An array whose elements are at hand. `bytes` has the size that `spec` says.
  ValueId AddConstant(const ArraySpec& spec, bool weak, const absl::Cord& bytes);

  // Lets Find() and Build() refer to a value.
  absl::Status Name(ValueId value, std::string_view name);
  absl::StatusOr<ValueId> Find(std::string_view name) const;

  // Appends a step and the casts that it needs, and gives its first result. `names` are for its
  // results; `label` goes before errors that turn up later.
  absl::StatusOr<ValueId> AddStep(const Op& op, std::vector<ValueId> operands,
                                  std::span<const std::string> names, std::string label);

  // With no `outputs`, the plan returns the results of the last step.
  absl::StatusOr<Plan> Build(std::span<const std::string> outputs) &&;

 private:
  ValueId AddValue(Plan::Value value);
  std::vector<ValueId> AddKernel(const Op& op, std::vector<ValueId> operands,
                                 const Signature& signature);
  absl::StatusOr<ValueId> CastOnDevice(ValueId value, DType to);
  ValueId CastConstant(ValueId value, DType to);

  Plan plan_;
  absl::flat_hash_map<std::string, ValueId> names_;
  std::vector<Plan::Port> last_results_;
};

}  // namespace gpulane
