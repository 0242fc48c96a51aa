#include <algorithm>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/increment/increment.h"

namespace gpulane {

absl::StatusOr<Method> Increment::Choose(const CpuContext&, Operands) const {
  return Method{"elementwise"};
}

absl::Status Increment::Run(const CpuContext& cpu, const Call& call) const {
  DispatchAdd(*this, call.operands[0].spec.dtype, [&]<typename T>(Add<T> add) {
    const T* input = call.operands[0].as<T>();
    cpu.ForEach(call.part.rows, [&](int64_t begin, int64_t end) {
      std::transform(input + begin, input + end, call.results[0].as<T>() + begin, add);
    });
  });
  return absl::OkStatus();
}

}  // namespace gpulane
