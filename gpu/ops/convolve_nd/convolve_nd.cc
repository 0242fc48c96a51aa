#include "gpu/ops/convolve_nd/convolve_nd.h"

#include <algorithm>

#include "base/status_macros.h"
#include "gpu/ops/convolve/axes.h"
#include "gpu/ops/convolve/integers.h"
#include "gpu/ops/convolve_nd/stencil.h"
#include "gpu/ops/op.h"
#include "gpu/ops/window/arguments.h"

namespace gpulane {
namespace {

// The result is int64 in any case.
DType TypeForIntegers(const ConvolveNd& op, Operands operands, const Stencil& stencil) {
  if (!op.how.algorithm.empty() || op.constant != 0) return DType::kInt64;
  return IntegerConvolution{stencil.window().taps(), /*least_taps_against_float32=*/1024,
                            stencil.MostInTransform()}
      .TypeFor(operands[0], operands[1]);
}

}  // namespace

absl::StatusOr<Signature> ConvolveNd::Describe(Operands operands) const {
  if (operands[1].bounded) return InvalidArgument("the mask's length may not depend on the data");
  ASSIGN_OR_RETURN(const Stencil stencil, Stencil::Of(*this, operands[0], operands[1]));
  ASSIGN_OR_RETURN(DType dtype, Within("input and mask", CommonType(operands[0], operands[1])));
  const ArraySpec result{IsInexact(dtype) ? dtype : DType::kInt64, stencil.axes.result_shape};
  RETURN_IF_ERROR(BitsOfConstant(constant, how.boundary, result.dtype).status());
  RETURN_IF_ERROR(Within("result", result.Validate()));
  std::optional<DType> cast_to;
  if (!IsInexact(dtype)) {
    cast_to = result.dtype;
    dtype = TypeForIntegers(*this, operands, stencil);
  }
  return Signature{.operand_types = {dtype, dtype},
                   .results = {{"result", {dtype, result.shape}, cast_to}},
                   .cut = stencil.window().cut()};
}

AxisMap ConvolveNd::MapAxes(Operands operands, int result) const {
  return how.MapAxes(operands, result);
}

absl::StatusOr<FlowRule> ConvolveNd::Flow(Operands operands) const {
  RETURN_IF_ERROR(CheckMayFlow(how, operands));
  ASSIGN_OR_RETURN(const Stencil stencil, Stencil::Of(*this, operands[0], operands[1]));
  if (stencil.axes.sliding.front().axis != 0) return FlowByRow();
  return stencil.window().halo().ToFlowRule([whole = *this](Excerpt rows) {
    return ConvolveNd{ExcerptsOf(whole.how)(rows), whole.constant, whole.skip_zeros};
  });
}

absl::StatusOr<Stencil> Stencil::Of(const ConvolveNd& op, const Operand& input,
                                    const Operand& mask) {
  Stencil stencil{.input = input.spec,
                  .mask = mask.spec,
                  .boundary = op.how.boundary,
                  .constant = op.constant,
                  .skip_zeros = op.skip_zeros};
  ASSIGN_OR_RETURN(stencil.axes, ResolveAxes(op.how, input.spec, mask.spec));
  if (const std::optional<int> channels = stencil.axes.channel_axis) {
    stencil.axes.sliding.push_back(
        {.axis = *channels, .taps = 1, .origin = 0, .outputs = input.spec.shape[*channels]});
    std::ranges::sort(stencil.axes.sliding, {}, &SlidingAxis::axis);
  }
  return stencil;
}

// It takes the whole of each convolved axis, padded to less than twice what it needs.
double Stencil::MostInTransform() const {
  double samples = 1;
  for (const SlidingAxis& axis : axes.sliding)
    samples *= 2 * static_cast<double>(axis.outputs + axis.taps);
  return samples;
}

double Stencil::Products() const {
  const Window whole = window();
  return static_cast<double>(whole.outputs()) * static_cast<double>(whole.taps()) *
         (IsComplex(input.dtype) ? 4 : 1);
}

}  // namespace gpulane
