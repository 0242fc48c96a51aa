#include "gpu/device/cpu/each_index.h"
#include "gpu/ops/convolve_integers/by_values.h"

namespace gpulane {

absl::StatusOr<Method> ConvolveIntegers::Choose(const CpuContext& cpu, Operands operands) const {
  return by_values::Choose(cpu, *this, operands);
}

absl::Status ConvolveIntegers::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return by_values::Run(cpu, *this, args);
}

}  // namespace gpulane
