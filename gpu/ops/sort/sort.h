#pragma once

#include <limits>
#include <optional>

#include "gpu/ops/contract.h"

namespace gpulane {

// About what a sort costs on either device, in passes over its data.
inline constexpr double kSortPasses = 8;

// A stable sort along one axis, with NaN last. Operands: the keys, and optionally a payload.
// Results: those of the sorted keys, their indices and the reordered payload that are asked for.
struct Sort {
  // With none, all elements are one line, and the results have one axis.
  std::optional<int> axis = -1;
  bool descending = false;
  bool sorted = true;
  bool indices = false;
  // Only so many from the start of each sorted line are returned.
  int64_t top = std::numeric_limits<int64_t>::max();
  // Integer keys need to be ordered only by these bits. They agree in all higher ones.
  std::optional<Range> key_bits;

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
