#pragma once

#include <algorithm>

#include "gpu/array/convert.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// The first element of each run of equal ones in a sorted array and, if asked for, the run's
// length. After a Sort, that is numpy.unique.
struct Runs {
  bool counts = false;
  // Each NaN is a run of its own.
  bool distinct_nans = false;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

// The most runs that there can be.
inline int64_t MostRuns(const ArraySpec& input, bool distinct_nans) {
  if (distinct_nans && IsInexact(input.dtype)) return input.count();
  const int bits = 8 * SizeOf(input.dtype);
  return bits < 64 ? std::min(input.count(), int64_t{1} << bits) : input.count();
}

// Whether a run begins at a position. The two zeros are equal.
template <typename T>
struct BeginsRun {
  const T* input;
  bool distinct_nans;

  GPULANE_HOST_DEVICE bool operator()(int64_t position) const {
    const T before = input[position > 0 ? position - 1 : 0];
    const T own = input[position];
    return position == 0 || !(before == own || (!distinct_nans && IsNan(before) && IsNan(own)));
  }
};

// Calls `visit.template operator()<T>()` with a type that has the equality of `dtype`.
template <typename Visitor>
decltype(auto) DispatchEquality(DType dtype, Visitor visit) {
  return Dispatch<kAnyType>(dtype, [&]<typename T>() -> decltype(auto) {
    return visit.template operator()<std::conditional_t<kIsInexact<T>, T, Unsigned<sizeof(T)>>>();
  });
}

}  // namespace gpulane
