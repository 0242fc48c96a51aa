#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/quantile/picker.h"

namespace gpulane {

absl::StatusOr<Method> PickQuantiles::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status PickQuantiles::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return RunOn(cuda, *this, args);
}

}  // namespace gpulane
