#pragma once

#include <optional>

#include "gpu/ops/contract.h"
#include "gpu/ops/window/boundary.h"
#include "gpu/ops/window/mode.h"

namespace gpulane {

// As scipy.signal.upfirdn, computing only the outputs that are kept. Operands: the input, and real
// taps.
struct Resample {
  int64_t up = 1;
  int64_t down = 1;
  int axis = -1;
  WindowMode mode = WindowMode::kFull;
  Boundary boundary = Boundary::kZero;
  double constant = 0;
  std::optional<Excerpt> excerpt;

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
