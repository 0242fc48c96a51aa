#include "gpu/ops/resample/cuda/kernels.cuh"

namespace gpulane {

absl::StatusOr<Method> Resample::Choose(const CudaContext& cuda, Operands operands) const {
  const Polyphase p = Polyphase::Of(*this, operands);
  return OfferResampleTiles(cuda, p, operands[1].spec).value_or(OfferResampleUntiled(p));
}

absl::Status Resample::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const Operand operands[] = {args.operands[0], args.operands[1]};
  const auto run = args.method.algorithm == "tiled" ? RunResampleTiles : RunResampleUntiled;
  return run(cuda, Polyphase::Of(*this, operands), args);
}

}  // namespace gpulane
