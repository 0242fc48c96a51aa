#include "gpu/ops/convolve/geometry.h"

#include <algorithm>
#include <vector>

#include "base/status_macros.h"

namespace gpulane {
namespace {

using Mode = Convolve::Mode;

// The input's axis for each of the mask's `dimensions`.
absl::StatusOr<std::vector<int>> ChooseAxes(const Convolve& op, const ArraySpec& input,
                                            int dimensions, std::optional<int> channel_axis) {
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

absl::StatusOr<ConvolvedAxis> ResolveAxis(const Convolve& op, int64_t length, int64_t taps) {
  if (op.mode == Mode::kValid && taps > length) {
    return InvalidArgument("mask has ", taps, " taps but the input has ", length,
                           "; mode valid needs at least ", taps);
  }
  const int64_t outputs = op.mode == Mode::kFull    ? length + taps - 1
                          : op.mode == Mode::kValid ? length - taps + 1
                                                    : length;
  if (length == 0 && outputs > 0 && op.boundary != Boundary::kZero) {
    return InvalidArgument(
        "the input is empty along a convolved axis; only boundary zero can extend it");
  }
  const int64_t shift = op.mode == Mode::kSame    ? (taps - 1) / 2
                        : op.mode == Mode::kValid ? taps - 1
                                                  : 0;
  return ConvolvedAxis{.length = length,
                       .taps = taps,
                       .outputs = outputs,
                       .origin = shift - (taps - 1),
                       .window = {0, outputs}};
}

}  // namespace

absl::StatusOr<ResolvedConvolution> Resolve(const Convolve& op, const ArraySpec& input,
                                            const ArraySpec& mask) {
  const int dimensions = mask.rank() - (op.channel_axis ? 1 : 0);
  if (dimensions < 1 || dimensions > (op.half ? 1 : 2)) {
    return InvalidArgument("mask is ", mask.ToString(), " but must have ",
                           op.half ? "1 axis, as one of a separable pair" : "1 or 2 axes",
                           op.channel_axis ? ", and then one for the channels" : "");
  }
  if (mask.count() == 0) return InvalidArgument("mask is empty; it needs at least one tap");

  Geometry geometry{.two_dimensional = dimensions == 2, .boundary = op.boundary};
  std::optional<int> channel_axis;
  if (op.channel_axis) {
    ASSIGN_OR_RETURN(channel_axis, input.Axis(*op.channel_axis, "channel_axis"));
    geometry.channels = mask.shape.back();
    if (geometry.channels != input.shape[*channel_axis]) {
      return InvalidArgument("mask has ", geometry.channels, " channels but the input has ",
                             input.shape[*channel_axis]);
    }
  }

  ASSIGN_OR_RETURN(std::vector<int> axes, ChooseAxes(op, input, op.half ? 2 : dimensions, channel_axis));
  if (op.half) axes = {axes[*op.half]};
  const auto [first, last] = std::ranges::minmax(axes);
  ArraySpec result{DType::kFloat64, input.shape};
  for (int dimension = 0; dimension < dimensions; ++dimension) {
    const int axis = axes[dimension];
    ConvolvedAxis& along = axis == last ? geometry.x : geometry.y;
    ASSIGN_OR_RETURN(along, ResolveAxis(op, input.shape[axis], mask.shape[dimension]));
    if (op.excerpt && axis == first) {
      along.origin = op.excerpt->origin;
      along.window.end = along.outputs = op.excerpt->outputs;
    }
    const int64_t stride = mask.Extent(dimension + 1, mask.rank());
    along.mask_stride = op.correlate ? stride : -stride;
    if (!op.correlate) geometry.mask_first += (along.taps - 1) * stride;
    result.shape[axis] = along.outputs;
  }
  RETURN_IF_ERROR(Within("result", result.Validate()));

  geometry.outer = input.Extent(0, first);
  geometry.middle = first == last ? 1 : input.Extent(first + 1, last);
  geometry.inner = input.Extent(last + 1, input.rank());
  geometry.groups = {0, geometry.outer};
  for (int axis = channel_axis.value_or(result.rank()) + 1; axis < result.rank(); ++axis) {
    geometry.channel_stride *= result.shape[axis];
    if (axis != first && axis != last) geometry.channel_planes *= result.shape[axis];
  }
  return ResolvedConvolution{geometry, result.shape, first};
}

Cost CostOfDirect(const Geometry& g) { return Cost::Arithmetic(g.Products()); }

Cost CostOfSeparable(const Geometry& g) {
  const double share = 1 / static_cast<double>(g.x.taps) + 1 / static_cast<double>(g.y.taps);
  return Cost::Arithmetic(g.Products() * share, /*passes=*/2);
}

// Where the data has infinities, it falls back on the definition, at a fraction of the usual speed.
Cost CostOfFft(const Geometry& g) { return Cost::Passes(4).OrAtWorst(16 * g.Products()); }

absl::Status CheckMayRound(const Operand& input, const Operand& mask) {
  const auto whole = [](const Operand& each) { return each.integral || !IsFloat(each.spec.dtype); };
  if (!whole(input) || !whole(mask)) return absl::OkStatus();
  return InvalidArgument("needs floats, because it rounds; cast the input or the mask");
}

absl::StatusOr<Geometry> GeometryOf(const Convolve& op, const KernelArgs& args) {
  ASSIGN_OR_RETURN(auto resolved, Resolve(op, args.operands[0].spec, args.operands[1].spec));
  Geometry& geometry = resolved.geometry;
  geometry.groups = args.part.groups;
  (geometry.two_dimensional ? geometry.y : geometry.x).window = args.part.rows;
  return geometry;
}

}  // namespace gpulane
