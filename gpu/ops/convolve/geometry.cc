#include "gpu/ops/convolve/geometry.h"

#include "base/status_macros.h"
#include "gpu/ops/convolve/axes.h"

namespace gpulane {

absl::StatusOr<ResolvedConvolution> Resolve(const Convolve& op, const ArraySpec& input,
                                            const ArraySpec& mask) {
  ASSIGN_OR_RETURN(const ConvolvedAxes axes, ResolveAxes(op, input, mask));
  if (axes.sliding.size() > 2) return absl::InternalError("this convolution takes two axes");
  const std::optional<int> channel_axis = axes.channel_axis;
  const ArraySpec result{DType::kFloat64, axes.result_shape};
  Geometry geometry{.two_dimensional = axes.sliding.size() == 2,
                    .boundary = op.boundary,
                    .mask_first = axes.mask_first,
                    .channels = channel_axis ? mask.shape.back() : 1};
  const int first = axes.sliding.front().axis;
  const int last = axes.sliding.back().axis;
  for (const SlidingAxis& along : axes.sliding) {
    (along.axis == last ? geometry.x : geometry.y) =
        ConvolvedAxis{.length = input.shape[along.axis],
                      .taps = along.taps,
                      .outputs = along.outputs,
                      .origin = along.origin,
                      .mask_stride = along.mask_stride,
                      .window = {0, along.outputs}};
  }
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
  // Integers are cast to float64 only where its rounding cannot change a result.
  if (!whole(input) || !whole(mask) || mask.spec.dtype == DType::kFloat64) return absl::OkStatus();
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
