#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/search/search.h"

namespace gpulane {

absl::StatusOr<Method> Search::Choose(const CudaContext&, Operands operands) const {
  return MethodFor(operands);
}

absl::Status Search::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return DispatchSearcher(
      args, [&](const auto& search) { return ForEachIndex(cuda, args.part.rows.size(), search); });
}

}  // namespace gpulane
