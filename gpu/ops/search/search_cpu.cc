#include "gpu/device/cpu/each_index.h"
#include "gpu/ops/search/search.h"

namespace gpulane {

absl::StatusOr<Method> Search::Choose(const CpuContext&, Operands operands) const {
  return MethodFor(operands);
}

absl::Status Search::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return DispatchSearcher(
      args, [&](const auto& search) { return ForEachIndex(cpu, args.part.rows.size(), search); });
}

}  // namespace gpulane
