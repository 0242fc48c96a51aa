#include <algorithm>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/concatenate/concatenate.h"

namespace gpulane {

absl::StatusOr<Method> Concatenate::Choose(const CpuContext&, Operands) const {
  return Method{"copy", Cost::Passes(1)};
}

absl::Status Concatenate::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return ForEachOperand(args, [&](int64_t count, const auto& placer) {
    const int64_t width = placer.width.value();
    cpu.ForEach({0, count}, [&](int64_t at, int64_t end) {
      for (int64_t run = 0; at < end; at += run) {
        run = std::min(end - at, width - at % width);
        std::copy_n(placer.from + at, run, placer.PlaceOf(at));
      }
    });
    return absl::OkStatus();
  });
}

}  // namespace gpulane
