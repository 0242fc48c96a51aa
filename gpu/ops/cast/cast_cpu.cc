#include "gpu/device/cpu/context.h"
#include "gpu/ops/cast/cast.h"

namespace gpulane {

absl::StatusOr<Method> Cast::Choose(const CpuContext&, Operands) const {
  return Method{"elementwise"};
}

absl::Status Cast::Run(const CpuContext& cpu, const Call& call) const {
  const DType from = call.operands[0].spec.dtype;
  cpu.ForEach(call.part.rows, [&](int64_t begin, int64_t end) {
    CastOnHost(from, call.operands[0].as<char>() + begin * SizeOf(from), to,
               call.results[0].as<char>() + begin * SizeOf(to), end - begin);
  });
  return absl::OkStatus();
}

}  // namespace gpulane
