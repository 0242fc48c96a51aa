#pragma once

#include "gpu/ops/contract.h"

namespace gpulane {

// A stable sort along one axis, with NaN last. Operands: the keys, and optionally a payload.
// Results: those of the sorted keys, their indices and the reordered payload that are asked for.
struct Sort {
  static constexpr std::string_view kName = "sort";

  int axis = -1;
  bool descending = false;
  bool sorted = true;
  bool indices = false;

  absl::StatusOr<Signature> Describe(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const Call& call) const;
  absl::Status Run(const CudaContext& cuda, const Call& call) const;
};

}  // namespace gpulane
