// Operations in which each element of the result is one of the input's, found by position.
#pragma once

#include <optional>

#include "gpu/ops/contract.h"

namespace gpulane {

// The type in which kernels read these indices.
absl::StatusOr<DType> IndexTypeFor(const ArraySpec& indices);

// As Dispatch(), for such a type.
template <typename Visitor>
decltype(auto) DispatchIndex(DType dtype, Visitor visit) {
  if (dtype == DType::kInt32) return visit.template operator()<int32_t>();
  return dtype == DType::kInt64 ? visit.template operator()<int64_t>()
                                : visit.template operator()<uint64_t>();
}

// The error for an index that an axis of this length does not have.
absl::Status IndexOutOfRange(int64_t length);

// numpy.take. Operands: the input and the indices.
struct Gather {
  std::optional<int> axis;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

// numpy.flip.
struct Reverse {
  std::optional<int> axis;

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
