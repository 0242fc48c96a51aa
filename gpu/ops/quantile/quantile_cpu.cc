#include "gpu/device/cpu/each_index.h"
#include "gpu/ops/quantile/picker.h"

namespace gpulane {

absl::StatusOr<Method> PickQuantiles::Choose(const CpuContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status PickQuantiles::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return RunOn(cpu, *this, args);
}

}  // namespace gpulane
