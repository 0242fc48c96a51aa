#include "gpu/runtime/placement.h"

#include <algorithm>

#include "base/status_macros.h"
#include "gpu/array/host_device.h"

namespace gpulane {

absl::StatusOr<Placement> Place(const Plan& plan, const Device& device) {
  Placement placement;
  for (const Plan::Kernel& kernel : plan.kernels) {
    absl::InlinedVector<Operand, 2> operands;
    for (const ValueId operand : kernel.operands)
      operands.push_back(plan.values[operand].AsOperand());
    ASSIGN_OR_RETURN(const Method method,
                     Within(plan.steps[kernel.step].label, device.Choose(kernel.op, operands)));
    placement.methods.push_back(method);
    placement.scratch_bytes = std::max(placement.scratch_bytes, method.scratch_bytes);
  }
  placement.device_bytes = RoundUp(placement.scratch_bytes, kAlignment);
  for (const Plan::Value& value : plan.values) {
    if (value.used) placement.device_bytes += RoundUp(value.spec.bytes(), kAlignment);
  }
  return placement;
}

}  // namespace gpulane
