#include "gpu/device/cuda/map.cuh"
#include "gpu/ops/increment/increment.h"

namespace gpulane {

absl::StatusOr<Method> Increment::Choose(const CudaContext&, Operands) const {
  return Method{.algorithm = "elementwise", .cost = Cost::Passes(1), .race_safe = true};
}

absl::Status Increment::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return DispatchAdd(*this, args.operands[0].spec.dtype, [&]<typename T>(Add<T> add) {
    return Map(cuda, args.operands[0].as<const T>(), args.results[0].as<T>(), args.part.rows, add);
  });
}

}  // namespace gpulane
