#pragma once

#include <optional>
#include <vector>

#include "gpu/ops/convolve/geometry.h"
#include "gpu/ops/transform/program.h"

namespace gpulane {

// A convolution in float32 by a small mask, with the elementwise steps that make its input and
// those that use its sums. A GPU runs them in one pass over memory. Only a plan makes one, of
// kernels whose shapes are final.
struct ConvolvePass {
  // Among its operands. The others have one element, or as many as their side's results.
  static constexpr int kMask = 1;

  struct Side {
    Elementwise pass;
    // The positions of its operands among those of the whole.
    std::vector<int> operands;
  };

  // Its last node is the only one that is stored. With no nodes, the first operand is convolved.
  Side before;
  Convolve convolve;
  // Its first node is the sums, which it reads as the operand kMask.
  Side after;
  // Of what is convolved.
  ArraySpec input;

  bool has_before() const { return !before.pass.nodes.empty(); }
  bool has_after() const { return after.pass.nodes.size() > 1; }

  // Whether one pass can do this, and would gain by it.
  bool Pays(Operands operands) const;

  // Both sides in turn, with the operands of the whole. Its first result is the input in float32,
  // and the next instruction reads the sums. Nothing if that is past a Program's limits.
  std::optional<Program> Compiled() const;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;

  // The arguments of the convolution alone, with no memory for its input and its sums.
  KernelArgs ArgsOfConvolution(const KernelArgs& args) const;
};

}  // namespace gpulane
