#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/convolve_integers/by_values.h"

namespace gpulane {

absl::StatusOr<Method> ConvolveIntegers::Choose(const CudaContext& cuda, Operands operands) const {
  return by_values::Choose(cuda, *this, operands);
}

absl::Status ConvolveIntegers::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return by_values::Run(cuda, *this, args);
}

}  // namespace gpulane
