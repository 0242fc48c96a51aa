#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/ops/contract.h"
#include "gpu/ops/window/boundary.h"
#include "gpu/ops/window/mode.h"

namespace gpulane {

// Convolution or correlation of real numbers in one or two dimensions. Operands: the input and the
// mask.
struct Convolve {
  using Mode = WindowMode;

  Mode mode = Mode::kSame;
  Boundary boundary = Boundary::kZero;
  bool correlate = false;
  // The input's axis for each axis of the mask. Empty means the last ones.
  std::vector<int> axes;
  // The input's axis along which each position has its own mask. The mask then has one more axis.
  std::optional<int> channel_axis;
  // Empty lets the device choose.
  std::string algorithm;
  // As scipy.ndimage's: none, one for all axes or one for each.
  std::vector<int64_t> origins;
  // In place of what the mode says for the first of the convolved axes, as in ConvolvedAxis. The
  // input is then a window of a longer one.
  std::optional<Excerpt> excerpt;

  static constexpr TypeSet kTypes = kRealsAndBool;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
