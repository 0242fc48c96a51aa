#include "gpu/array/convert.h"
#include "gpu/device/cuda/map.cuh"
#include "gpu/ops/cast/cast.h"

namespace gpulane {
namespace {

template <typename To>
struct ConvertTo {
  template <typename From>
  __device__ To operator()(From value) const {
    return Convert<To>(value);
  }
};

}  // namespace

absl::StatusOr<Method> Cast::Choose(const CudaContext&, Operands) const {
  return Method{"elementwise"};
}

absl::Status Cast::Run(const CudaContext& cuda, const Call& call) const {
  return Dispatch(call.operands[0].spec.dtype, [&]<typename From>() {
    return Dispatch(to, [&]<typename To>() {
      return Map(cuda, call.operands[0].as<const From>(), call.results[0].as<To>(), call.part.rows,
                 ConvertTo<To>{});
    });
  });
}

}  // namespace gpulane
