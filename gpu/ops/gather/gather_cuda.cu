#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/gather/picker.h"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 4;

// A thread takes kItems elements a block apart. It finds them all, then reads them all, so that
// each round of loads is in flight together.
template <typename Picker, typename Bits>
__global__ void __launch_bounds__(kThreads)
    PickKernel(Picker picker, int64_t count, Bits* result, int32_t* failed) {
  const int64_t first = int64_t{blockIdx.x} * kThreads * kItems + threadIdx.x;
  int64_t sources[kItems];
  Bits values[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) sources[i] = picker.Source(min(first + i * kThreads, count - 1));
#pragma unroll
  for (int i = 0; i < kItems; ++i) values[i] = picker.Read(sources[i]);
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (sources[i] < 0) *failed = 1;
    if (first + i * kThreads < count) result[first + i * kThreads] = values[i];
  }
}

template <typename Op>
absl::Status Pick(const CudaContext& cuda, const Op& op, const KernelArgs& args) {
  return DispatchPicker(op, args, [&]<typename Picker>(const Picker& picker) {
    using Bits = Picker::Element;
    const int64_t count = args.results[0].spec.count();
    return Launch(cuda, {CeilDiv(count, kThreads * kItems), dim3(kThreads)},
                  PickKernel<Picker, Bits>, picker, count, args.results[0].as<Bits>(),
                  picker.failed());
  });
}

}  // namespace

absl::StatusOr<Method> Gather::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::StatusOr<Method> Reverse::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status Gather::Run(const CudaContext& cuda, const KernelArgs& args) const {
  RETURN_IF_ERROR(Clear(cuda, args.results[1].as<int32_t>()));
  return Pick(cuda, *this, args);
}

absl::Status Reverse::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return Pick(cuda, *this, args);
}

}  // namespace gpulane
