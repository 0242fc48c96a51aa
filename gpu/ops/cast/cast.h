#pragma once

#include "gpu/ops/contract.h"

namespace gpulane {

// Changes the type of each element, as Convert() does. Plans insert it around other operations.
struct Cast {
  static constexpr std::string_view kName = "cast";

  DType to = DType::kFloat32;

  absl::StatusOr<Signature> Describe(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const Call& call) const;
  absl::Status Run(const CudaContext& cuda, const Call& call) const;
};

// The same on the calling thread, for `count` elements in host memory.
void CastOnHost(DType from, const void* input, DType to, void* output, int64_t count);

}  // namespace gpulane
