#pragma once

#include <optional>
#include <vector>

#include "gpu/ops/contract.h"
#include "gpu/ops/window/boundary.h"

namespace gpulane {

// The element of some rank in a window around each position, as scipy.ndimage.rank_filter.
struct RankFilter {
  enum class Kind : uint8_t { kRank, kMedian, kMin, kMax };

  Kind kind = Kind::kMedian;
  // For kRank. A negative one counts from the greatest.
  int64_t rank = 0;
  // One for all of `axes`, or one for each. No axes means all, or else the last ones.
  std::vector<int64_t> sizes;
  std::vector<int> axes;
  std::vector<int64_t> origins;
  // Not 0 for each element of the box that belongs to the window. Empty means all.
  std::vector<uint8_t> footprint;
  Boundary boundary = Boundary::kReflect;
  double constant = 0;
  std::optional<Excerpt> excerpt;

  static constexpr TypeSet kTypes = kOrderedTypes;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
