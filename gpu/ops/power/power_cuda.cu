#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/power/power.h"

namespace gpulane {
namespace {

template <typename T>
__global__ void FindNegative(const T* exponents, int64_t count, int32_t* failed) {
  if (ThreadIndex() < count && exponents[ThreadIndex()] < 0) *failed = 1;
}

}  // namespace

absl::StatusOr<Method> Power::Choose(const CudaContext&, Operands operands) const {
  return MethodFor(operands);
}

absl::Status Power::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return CheckAndRaise(
      cuda, args, [&]<typename T>(const T* exponents, int64_t count, int32_t* failed) {
        RETURN_IF_ERROR(Clear(cuda, failed));
        return Launch(cuda, GridFor(count), FindNegative<T>, exponents, count, failed);
      });
}

}  // namespace gpulane
