#include "gpu/device/cpu/context.h"
#include "gpu/ops/search/search.h"

namespace gpulane {

absl::StatusOr<Method> Search::Choose(const CpuContext&, Operands operands) const {
  return MethodFor(operands);
}

absl::Status Search::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return DispatchSearcher(args, [&](const auto& search) {
    const auto search_all = [&](int64_t index, int64_t end) {
      for (; index < end; ++index) search(index);
    };
    cpu.ForEach({0, args.part.rows.size()}, search_all, CpuContext::kGrain / 16);
    return absl::OkStatus();
  });
}

}  // namespace gpulane
