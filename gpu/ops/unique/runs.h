#pragma once

#include <algorithm>

#include "gpu/array/order_key.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// The first element of each run of equal ones in a sorted array and, if asked for, the run's
// length. After a Sort, that is numpy.unique.
struct Runs {
  bool counts = false;

  static constexpr TypeSet kTypes = kRealsAndBool;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

// The most runs that there can be.
inline int64_t MostRuns(const ArraySpec& input) {
  const int bits = 8 * SizeOf(input.dtype);
  return bits < 64 ? std::min(input.count(), int64_t{1} << bits) : input.count();
}

// Whether a run begins at a position. NaNs are equal, and so are the two zeros.
template <typename T>
struct BeginsRun {
  const T* input;

  GPULANE_HOST_DEVICE bool operator()(int64_t position) const {
    const T before = input[position > 0 ? position - 1 : 0];
    return ToOrderKey(before, false) != ToOrderKey(input[position], false) || position == 0;
  }
};

// Calls `visit.template operator()<T>()` with a type that has the equality of `dtype`.
template <typename Visitor>
decltype(auto) DispatchEquality(DType dtype, Visitor visit) {
  if (dtype == DType::kFloat32) return visit.template operator()<float>();
  if (dtype == DType::kFloat64) return visit.template operator()<double>();
  return DispatchBits(dtype, visit);
}

}  // namespace gpulane
