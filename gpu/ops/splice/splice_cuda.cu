#include "gpu/device/cuda/context.h"
#include "gpu/device/cuda/cuda_status.h"
#include "gpu/ops/splice/splice.h"

namespace gpulane {

absl::StatusOr<Method> Splice::Choose(const CudaContext&, Operands) const {
  return Method{"copy", Cost::Passes(1)};
}

absl::Status Splice::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return ForEachRun(args, [&](char* to, const char* from, int64_t bytes) {
    return CudaStatus(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, cuda.stream),
                      "cudaMemcpyAsync");
  });
}

}  // namespace gpulane
