#include "gpu/device/cpu/context.h"
#include "gpu/ops/lines/step_by_step.h"

namespace gpulane {

absl::StatusOr<Method> LinePass::Choose(const CpuContext& cpu, Operands operands) const {
  return MethodStepByStep(cpu, *this, operands);
}

absl::Status LinePass::Run(const CpuContext& cpu, const KernelArgs& args) const {
  Stages stages(cpu, args);
  return RunStepByStep(stages, *this, args);
}

}  // namespace gpulane
