// What a convolution's parameters mean for each axis, however many there are.
#pragma once

#include <optional>
#include <vector>

#include "gpu/ops/convolve/convolve.h"
#include "gpu/ops/window/window.h"

namespace gpulane {

// Along each, out[i] = sum over t in [0, taps) of weight(t) * X[i + origin + t].
struct ConvolvedAxes {
  // In the order of the input's axes.
  std::vector<SlidingAxis> sliding;
  std::optional<int> channel_axis;
  // The mask's element for the first tap of the first channel.
  int64_t mask_first = 0;
  Shape result_shape;
};

// The input's axis, from 0, for each of a mask's `dimensions`.
absl::StatusOr<std::vector<int>> ChooseAxes(const Convolve& op, const ArraySpec& input,
                                            int dimensions);

// Checks `op` against the shapes.
absl::StatusOr<ConvolvedAxes> ResolveAxes(const Convolve& op, const ArraySpec& input,
                                          const ArraySpec& mask);

// What the operands and the channels have to meet in a flow.
absl::Status CheckMayFlow(const Convolve& op, Operands operands);

}  // namespace gpulane
