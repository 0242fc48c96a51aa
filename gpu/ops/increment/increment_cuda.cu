#include "gpu/device/cuda/map.cuh"
#include "gpu/ops/increment/increment.h"

namespace gpulane {

absl::StatusOr<Method> Increment::Choose(const CudaContext&, Operands) const {
  return Method{"elementwise"};
}

absl::Status Increment::Run(const CudaContext& cuda, const Call& call) const {
  return DispatchAdd(*this, call.operands[0].spec.dtype, [&]<typename T>(Add<T> add) {
    return Map(cuda, call.operands[0].as<const T>(), call.results[0].as<T>(), call.part.rows, add);
  });
}

}  // namespace gpulane
