#include "gpu/ops/convolve/axes.h"

#include <algorithm>

#include "base/status_macros.h"
#include "gpu/ops/window/arguments.h"

namespace gpulane {
namespace {

using Mode = Convolve::Mode;

absl::StatusOr<std::optional<int>> ChannelAxisOf(const Convolve& op, const ArraySpec& input) {
  if (!op.channel_axis) return std::nullopt;
  return input.Axis(*op.channel_axis, "channel_axis");
}

absl::StatusOr<SlidingAxis> ResolveAxis(const Convolve& op, int axis, int64_t length, int64_t taps,
                                        int64_t origin) {
  if (op.mode == Mode::kValid && taps > length) {
    return InvalidArgument("mask has ", taps, " taps but the input has ", length,
                           "; mode valid needs at least ", taps);
  }
  const int64_t outputs = op.mode == Mode::kFull    ? length + taps - 1
                          : op.mode == Mode::kValid ? length - taps + 1
                                                    : length;
  RETURN_IF_ERROR(CheckExtensible(length, outputs, op.boundary));
  if (op.mode != Mode::kSame) {
    if (origin != 0) return InvalidArgument("origins are for mode same alone");
    return SlidingAxis{axis, taps, op.mode == Mode::kValid ? 0 : 1 - taps, outputs};
  }
  origin = std::clamp(origin, -taps, taps);
  ASSIGN_OR_RETURN(const int64_t first,
                   ShiftedWindow(-(taps / 2), op.correlate ? origin : -origin, taps));
  return SlidingAxis{axis, taps, first, outputs};
}

}  // namespace

absl::StatusOr<std::vector<int>> ChooseAxes(const Convolve& op, const ArraySpec& input,
                                            int dimensions) {
  ASSIGN_OR_RETURN(const std::optional<int> channel_axis, ChannelAxisOf(op, input));
  std::vector<int> axes;
  if (op.axes.empty()) {
    for (int axis = input.rank() - 1; axis >= 0 && std::ssize(axes) < dimensions; --axis) {
      if (axis != channel_axis) axes.insert(axes.begin(), axis);
    }
    if (std::ssize(axes) == dimensions) return axes;
    return InvalidArgument("mask is ", dimensions, "-D but the input ", input.ToString(), " has ",
                           axes.size(), " axes to convolve");
  }
  if (std::ssize(op.axes) != dimensions) {
    return InvalidArgument("axes names ", op.axes.size(), " but the mask is ", dimensions, "-D");
  }
  for (const int given : op.axes) {
    ASSIGN_OR_RETURN(const int axis, input.Axis(given));
    if (axis == channel_axis || std::ranges::count(axes, axis) > 0) {
      return InvalidArgument("axis ", axis, " is named twice in axes and channel_axis");
    }
    axes.push_back(axis);
  }
  return axes;
}

absl::StatusOr<ConvolvedAxes> ResolveAxes(const Convolve& op, const ArraySpec& input,
                                          const ArraySpec& mask) {
  const int dimensions = mask.rank() - (op.channel_axis ? 1 : 0);
  if (dimensions < 1) {
    return InvalidArgument("mask is ", mask.ToString(), " but must have at least 1 axis",
                           op.channel_axis ? ", and then one for the channels" : "");
  }
  if (mask.count() == 0) return InvalidArgument("mask is empty; it needs at least one tap");

  ConvolvedAxes resolved{.result_shape = input.shape};
  ASSIGN_OR_RETURN(resolved.channel_axis, ChannelAxisOf(op, input));
  if (const auto& channels = resolved.channel_axis;
      channels && mask.shape.back() != input.shape[*channels]) {
    return InvalidArgument("mask has ", mask.shape.back(), " channels but the input has ",
                           input.shape[*channels]);
  }

  ASSIGN_OR_RETURN(const std::vector<int> axes, ChooseAxes(op, input, dimensions));
  ASSIGN_OR_RETURN(const auto origins, OneForEachAxis("origins", op.origins, axes.size()));
  for (int dimension = 0; dimension < dimensions; ++dimension) {
    const int axis = axes[dimension];
    ASSIGN_OR_RETURN(SlidingAxis along, ResolveAxis(op, axis, input.shape[axis],
                                                    mask.shape[dimension], origins[dimension]));
    if (op.excerpt && axis == std::ranges::min(axes)) {
      along.origin = op.excerpt->origin;
      along.outputs = op.excerpt->outputs;
    }
    const int64_t stride = mask.Extent(dimension + 1, mask.rank());
    along.mask_stride = op.correlate ? stride : -stride;
    if (!op.correlate) resolved.mask_first += (along.taps - 1) * stride;
    resolved.result_shape[axis] = along.outputs;
    resolved.sliding.push_back(along);
  }
  std::ranges::sort(resolved.sliding, {}, &SlidingAxis::axis);
  RETURN_IF_ERROR(Within("result", ArraySpec{DType::kFloat64, resolved.result_shape}.Validate()));
  return resolved;
}

absl::Status CheckMayFlow(const Convolve& op, Operands operands) {
  if (operands[1].flows) return InvalidArgument("its mask has to be in the header");
  if (op.channel_axis && CrossesRows(op.channel_axis, operands[0]))
    return InvalidArgument("channel_axis is the axis that flows");
  return absl::OkStatus();
}

}  // namespace gpulane
