#include <algorithm>

#include "gpu/ops/power/power.h"

namespace gpulane {

absl::StatusOr<Method> Power::Choose(const CpuContext&, Operands operands) const {
  return MethodFor(operands);
}

absl::Status Power::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return CheckAndRaise(cpu, args, [](const auto* exponents, int64_t count, int32_t* failed) {
    *failed = std::any_of(exponents, exponents + count, [](auto each) { return each < 0; });
    return absl::OkStatus();
  });
}

}  // namespace gpulane
