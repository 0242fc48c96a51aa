#pragma once

#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "gpu/ops/lines/normalization.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/stages.h"
#include "gpu/ops/transform/elementwise.h"

namespace gpulane {

struct LineProgram;

// Elementwise steps and reductions along one axis, such as those of a softmax. A GPU runs them in
// one pass over memory. Only a plan makes one, of kernels whose shapes are final.
struct LinePass {
  struct Step {
    std::variant<Elementwise, Reduce> op;
    std::vector<ValueId> operands;
    std::vector<ValueId> results;
  };

  std::vector<Step> steps;
  // Of all that those read and write.
  std::map<ValueId, ArraySpec> specs;
  // What they read from outside, and in their order the results that are read outside.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  // It has one of these two.
  std::optional<Normalization> normalization;
  std::shared_ptr<const LineProgram> program;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
