#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/concatenate/concatenate.h"

namespace gpulane {

absl::StatusOr<Method> Concatenate::Choose(const CudaContext&, Operands) const {
  return Method{"copy", Cost::Passes(1)};
}

absl::Status Concatenate::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return ForEachOperand(
      args, [&](int64_t count, const auto& placer) { return ForEachIndex(cuda, count, placer); });
}

}  // namespace gpulane
