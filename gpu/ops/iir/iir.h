#pragma once

#include <memory>

#include "gpu/ops/contract.h"
#include "gpu/ops/iir/transitions.h"

namespace gpulane {

// A recursive filter along one axis. Operands: the input, and optionally the state to begin with.
// Results: the output, and if asked for the state at the end.
struct Iir {
  Recursion filter;
  int axis = -1;
  bool final_state = false;
  // With no state given, it begins as if the first sample had always been there, and not at rest.
  bool settled = false;
  // Copies share it, so set `filter` first.
  std::shared_ptr<TransitionCache> transitions = std::make_shared<TransitionCache>();

  static constexpr TypeSet kTypes = kRealsAndBool | kComplexNumbers;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
