#include "gpu/device/cpu/each_index.h"
#include "gpu/ops/groups/by_sorting.h"

namespace gpulane {

absl::StatusOr<Method> ReduceGroups::Choose(const CpuContext& cpu, Operands operands) const {
  return MethodBySorting(cpu, *this, operands);
}

absl::Status ReduceGroups::Run(const CpuContext& cpu, const KernelArgs& args) const {
  if (args.operands[1].spec.count() == 0) return Clear(cpu, args.results[2].as<int64_t>());
  Stages stages(cpu, args);
  return GroupBySorting(stages, *this, args);
}

absl::StatusOr<Method> SumInBins::Choose(const CpuContext& cpu, Operands operands) const {
  return MethodBySorting(cpu, *this, operands);
}

absl::Status SumInBins::Run(const CpuContext& cpu, const KernelArgs& args) const {
  Stages stages(cpu, args);
  return GroupBySorting(stages, *this, args);
}

}  // namespace gpulane
