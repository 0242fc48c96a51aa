#pragma once

#include <optional>
#include <vector>

#include "gpu/ops/move/index_map.h"
#include "gpu/ops/move/moves.h"
#include "gpu/ops/op.h"

namespace gpulane {

// Some moves of one array, in one pass over the result. If they leave every element where it is,
// the result shares the input's memory.
struct Move {
  std::vector<moves::Any> moves;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  std::optional<Op> FollowedBy(const Op& next) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;

  // These are for both devices.
  absl::StatusOr<Method> MethodFor(const Operand& input) const;
  absl::StatusOr<IndexMap> MapFor(const Operand& input) const;
};

// Takes a range along one axis, from 0, and the others whole.
Move SliceAlong(int axis, const moves::Slice::Span& span);

// Lets an operation that takes one axis work on several.
struct MergedAxes {
  // Makes them into the one `axis`. If they are neighbours, that copies nothing.
  Move merge;
  int axis;
};

// `axes` are some of those from 0 to `rank`, each once.
MergedAxes MergeAxes(int rank, std::vector<int> axes);

// For a result that has lost those `axes` of `rank`, and has `leading` new ones before the others:
// gives each back, with a length of 1.
Move RestoreAxes(int rank, const std::vector<int>& axes, int leading = 0);

}  // namespace gpulane
