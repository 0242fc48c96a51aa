#include "base/status_macros.h"
#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/move/move.h"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 4;

// A thread takes kItems elements a block apart, and reads them all before it writes any.
template <typename Bits>
__global__ void __launch_bounds__(kThreads)
    MoveKernel(const __grid_constant__ IndexMap map, const Bits* input, Bits* result,
               int64_t count) {
  const int64_t first = int64_t{blockIdx.x} * kThreads * kItems + threadIdx.x;
  Bits values[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i)
    values[i] = map.Read(input, min(first + i * kThreads, count - 1));
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (first + i * kThreads < count) result[first + i * kThreads] = values[i];
  }
}

}  // namespace

absl::StatusOr<Method> Move::Choose(const CudaContext&, Operands operands) const {
  return MethodFor(operands[0]);
}

absl::Status Move::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& input = args.operands[0];
  const View& result = args.results[0];
  if (input.data == result.data) return absl::OkStatus();
  ASSIGN_OR_RETURN(const IndexMap map, MapFor(input));
  return DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    if (const Range part = args.part.rows; map.size == 0) {
      // In a short job, either may lie on the host.
      return CudaStatus(
          cudaMemcpyAsync(result.as<Bits>() + part.begin, input.as<Bits>() + part.begin,
                          part.size() * sizeof(Bits), cudaMemcpyDefault, cuda.stream),
          "cudaMemcpyAsync");
    }
    const int64_t count = result.spec.count();
    return Launch(cuda, {CeilDiv(count, kThreads * kItems), dim3(kThreads)}, MoveKernel<Bits>, map,
                  input.as<const Bits>(), result.as<Bits>(), count);
  });
}

}  // namespace gpulane
