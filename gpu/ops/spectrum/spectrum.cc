#include "gpu/ops/spectrum/spectrum.h"

#include "base/status_macros.h"
#include "gpu/fft/mixed_radix.h"
#include "gpu/ops/reduce/reduce.h"

namespace gpulane {

bool Spectrum::Fits(DType dtype) const {
  return transform_length() <= kMaxTransformBytes / SizeOf(ComplexFor(dtype)) &&
         SmallFactors(transform_length());
}

absl::StatusOr<Signature> Spectrum::Describe(Operands operands) const {
  const DType dtype = operands[0].spec.dtype;
  const DType of_result = power ? RealFor(dtype) : ComplexFor(dtype);
  ASSIGN_OR_RETURN(Signature signature,
                   framing.Describe(operands[0], excerpt, of_result, frequencies()));
  signature.operand_types = {dtype, RealFor(dtype)};
  if (averages) {
    Shape& shape = signature.results[0].spec.shape;
    shape.erase(shape.begin() + framing.axis);
    signature.cut = Cut();
  }
  return signature;
}

std::optional<Op> Spectrum::FollowedBy(const Op& next) const {
  const Reduce* const mean = next.As<Reduce>();
  if (!power || !framing.needs_one || averages || mean == nullptr ||
      mean->kind != Reduce::Kind::kMean || mean->axis != framing.axis || mean->keep_dims ||
      mean->skip_nan)
    return std::nullopt;
  Spectrum both = *this;
  both.averages = true;
  return both;
}

AxisMap Spectrum::MapAxes(Operands operands, int) const {
  return averages ? AxisMap() : AxisMap::Like(0, operands[0].spec.rank());
}

absl::StatusOr<FlowRule> Spectrum::Flow(Operands operands) const {
  if (operands[1].flows) return InvalidArgument("its window has to be in the header");
  return framing.Flow(operands[0], ExcerptsOf(*this));
}

}  // namespace gpulane
