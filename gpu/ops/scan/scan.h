#pragma once

#include <optional>

#include "gpu/ops/contract.h"

namespace gpulane {

// Running totals along one axis, or over all elements.
struct Scan {
  enum class Kind : uint8_t { kSum, kProd, kMin, kMax };

  Kind kind = Kind::kSum;
  std::optional<int> axis;
  bool exclusive = false;

  // Whether it computes totals, and does not only pick elements.
  bool accumulates() const { return kind == Kind::kSum || kind == Kind::kProd; }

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
