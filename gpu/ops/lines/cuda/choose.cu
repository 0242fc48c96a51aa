#include "gpu/ops/lines/cuda/kernels.cuh"
#include "gpu/ops/lines/step_by_step.h"

namespace gpulane {
namespace {

absl::Status RunLines(Stages<CudaContext>& stages, const LinePass& op, const KernelArgs& args) {
  if (op.normalization) return Normalize(stages, *op.normalization, args);
  return CanInterpret(stages.context(), *op.program) ? Interpret(stages, *op.program, args)
                                                     : RunStepByStep(stages, op, args);
}

}  // namespace

absl::StatusOr<Method> LinePass::Choose(const CudaContext& cuda, Operands operands) const {
  const auto run = [&](Stages<CudaContext>& stages, const KernelArgs& args) {
    return RunLines(stages, *this, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CudaContext>::Measure(cuda, *this, operands, run));
  return Method{"fused", Cost::Passes(2), bytes};
}

absl::Status LinePass::Run(const CudaContext& cuda, const KernelArgs& args) const {
  Stages stages(cuda, args);
  return RunLines(stages, *this, args);
}

}  // namespace gpulane
