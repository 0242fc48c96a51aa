#pragma once

#include <optional>

#include "gpu/ops/contract.h"

namespace gpulane {

// Reduces all elements or one axis. Operands: the input, and for kDot a second array.
struct Reduce {
  enum class Kind : uint8_t {
    kSum,
    kProd,
    kMin,
    kMax,
    kMean,
    kVar,
    kStd,
    kArgmin,
    kArgmax,
    kCountNonzero,
    kDot,
  };

  Kind kind = Kind::kSum;
  std::optional<int> axis;
  bool keep_dims = false;
  bool skip_nan = false;
  int64_t ddof = 0;
  // For a sum along an axis but the first, of which another will follow: floats stay in the double
  // precision in which they are accumulated.
  bool unrounded = false;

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
