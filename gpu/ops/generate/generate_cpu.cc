#include "gpu/device/cpu/context.h"
#include "gpu/ops/generate/generate.h"

namespace gpulane {

absl::StatusOr<Method> Generate::Choose(const CpuContext&, Operands) const {
  return Method{"elementwise", Cost::Passes(1)};
}

absl::Status Generate::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const View& result = args.results[0];
  DispatchProgression(*this, result.spec.dtype, [&]<typename T>(Progression<T> progression) {
    cpu.ForEach({0, result.spec.count()},
                [=, elements = result.as<T>()](int64_t begin, int64_t end) {
                  for (int64_t i = begin; i < end; ++i) elements[i] = progression(i);
                });
  });
  return absl::OkStatus();
}

}  // namespace gpulane
