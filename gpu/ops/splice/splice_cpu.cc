#include <cstring>

#include "gpu/ops/splice/splice.h"

namespace gpulane {

absl::StatusOr<Method> Splice::Choose(const CpuContext&, Operands) const {
  return Method{"copy", Cost::Passes(1)};
}

absl::Status Splice::Run(const CpuContext&, const KernelArgs& args) const {
  return ForEachRun(args, [](char* to, const char* from, int64_t bytes) {
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  });
}

}  // namespace gpulane
