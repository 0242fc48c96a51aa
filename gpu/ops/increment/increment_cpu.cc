#include <algorithm>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/increment/increment.h"

namespace gpulane {

absl::StatusOr<Method> Increment::Choose(const CpuContext&, Operands) const {
  return Method{"elementwise", Cost::Passes(1)};
}

absl::Status Increment::Run(const CpuContext& cpu, const KernelArgs& args) const {
  DispatchAdd(*this, args.operands[0].spec.dtype, [&]<typename T>(Add<T> add) {
    const T* input = args.operands[0].as<T>();
    cpu.ForEach(args.part.rows, [&](int64_t begin, int64_t end) {
      std::transform(input + begin, input + end, args.results[0].as<T>() + begin, add);
    });
  });
  return absl::OkStatus();
}

}  // namespace gpulane
