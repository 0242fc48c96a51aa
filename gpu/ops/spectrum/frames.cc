#include "gpu/ops/spectrum/frames.h"

#include "base/status_macros.h"
#include "gpu/ops/op.h"

namespace gpulane {

absl::StatusOr<Signature> Frames::Describe(Operands operands) const {
  const DType dtype = operands[0].spec.dtype;
  ASSIGN_OR_RETURN(Signature signature,
                   framing.Describe(operands[0], excerpt, dtype, framing.segment));
  signature.operand_types = {dtype, RealFor(dtype)};
  signature.operand_types.resize(operands.size());
  return signature;
}

AxisMap Frames::MapAxes(Operands operands, int) const {
  return AxisMap::Like(0, operands[0].spec.rank());
}

absl::StatusOr<FlowRule> Frames::Flow(Operands operands) const {
  if (operands.size() > 1 && operands[1].flows)
    return InvalidArgument("its window has to be in the header");
  return framing.Flow(operands[0], ExcerptsOf(*this));
}

absl::StatusOr<Method> Frames::Choose(const CpuContext&, Operands) const {
  return Method{"segments", Cost::Passes(1)};
}

absl::StatusOr<Method> Frames::Choose(const CudaContext&, Operands) const {
  return Method{"segments", Cost::Passes(1)};
}

}  // namespace gpulane
