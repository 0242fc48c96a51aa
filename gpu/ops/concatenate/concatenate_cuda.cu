#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/concatenate/concatenate.h"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 4;

// A thread takes kItems units a block apart, and reads them all before it writes any. The
// operands' launches have nothing in common, so they overlap, but they have to end in order.
template <typename Bits>
__global__ void __launch_bounds__(kThreads) PlaceKernel(Placer<Bits> placer, int64_t count) {
  const int64_t first = int64_t{blockIdx.x} * kThreads * kItems + threadIdx.x;
  Bits values[kItems];
  LetNextKernelStart();
#pragma unroll
  for (int i = 0; i < kItems; ++i) values[i] = placer.from[min(first + i * kThreads, count - 1)];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (first + i * kThreads < count) *placer.PlaceOf(first + i * kThreads) = values[i];
  }
  if (blockIdx.x == gridDim.x - 1) AwaitPreviousKernel();
}

}  // namespace

absl::StatusOr<Method> Concatenate::Choose(const CudaContext&, Operands) const {
  return Method{"copy", Cost::Passes(1)};
}

absl::Status Concatenate::Run(const CudaContext& cuda, const KernelArgs& args) const {
  bool follows = false;
  return ForEachOperand(args, [&]<typename Bits>(int64_t count, const Placer<Bits>& placer) {
    Grid grid = GridFor(CeilDiv(count, kItems), kThreads);
    grid.early = std::exchange(follows, follows || count > 0);
    return Launch(cuda, grid, PlaceKernel<Bits>, placer, count);
  });
}

}  // namespace gpulane
