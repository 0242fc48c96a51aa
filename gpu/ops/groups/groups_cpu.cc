#include "gpu/device/cpu/each_index.h"
#include "gpu/ops/groups/by_sorting.h"
#include "gpu/ops/groups/cpu/tables.h"

namespace gpulane {
namespace {

// Only the keys can tell which way it runs, so it measures both.
absl::Status Group(Stages<CpuContext>& stages, const ReduceGroups& op, const KernelArgs& args) {
  bool done = false;
  RETURN_IF_ERROR(stages.Briefly([&]() -> absl::Status {
    ASSIGN_OR_RETURN(done, GroupInTable(stages, op, args));
    return absl::OkStatus();
  }));
  return done && stages.running() ? absl::OkStatus() : GroupBySorting(stages, op, args);
}

}  // namespace

absl::StatusOr<Method> ReduceGroups::Choose(const CpuContext& cpu, Operands operands) const {
  const auto run = [&](auto& stages, const KernelArgs& args) { return Group(stages, *this, args); };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CpuContext>::Measure(cpu, *this, operands, run));
  return Method{"groups", Cost::Passes(kSortPasses), bytes};
}

absl::Status ReduceGroups::Run(const CpuContext& cpu, const KernelArgs& args) const {
  if (args.operands[1].spec.count() == 0) return Clear(cpu, args.results[2].as<int64_t>());
  Stages stages(cpu, args);
  return Group(stages, *this, args);
}

absl::StatusOr<Method> SumInBins::Choose(const CpuContext& cpu, Operands operands) const {
  ASSIGN_OR_RETURN(const int64_t bytes,
                   Stages<CpuContext>::Measure(cpu, *this, operands, SumInTable));
  return Method{"groups", Cost::Passes(kSortPasses), bytes};
}

absl::Status SumInBins::Run(const CpuContext& cpu, const KernelArgs& args) const {
  Stages stages(cpu, args);
  return SumInTable(stages, args);
}

}  // namespace gpulane
