#pragma once

#include "gpu/ops/contract.h"

namespace gpulane {

// The edges of equal bins, with the bits that numpy.histogram gives them. Operands: the two ends,
// which are computed with in float32 if they have that type. A third is the data that they were
// found in. If that is empty, the ends are 0 and 1.
struct EvenEdges {
  int64_t bins;
  // A float.
  DType dtype;

  static constexpr TypeSet kTypes = kRealsAndBool;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

// How many elements lie in each bin. A bin has its lower edge, and the last also its upper one.
// Operands: the input and the edges.
struct Histogram {
  // Gives each element's bin as uint32, and not the counts. One in no bin gets the number of bins.
  bool labels = false;

  static constexpr TypeSet kTypes = kRealsAndBool;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

inline constexpr int64_t kMaxBins = int64_t{1} << 30;

}  // namespace gpulane
