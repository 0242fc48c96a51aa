#include "gpu/ops/convolve/cuda/direct_sum.cuh"
#include "gpu/ops/convolve/cuda/kernels.cuh"

namespace gpulane {
namespace {

template <typename T>
__global__ void BasicKernel(const __grid_constant__ Geometry g, const T* __restrict__ input,
                            const T* __restrict__ mask, T* __restrict__ output, int64_t count) {
  int64_t index = ThreadIndex();
  if (index >= count) return;
  const int64_t inner = NextCoordinate(index, g.inner);
  const int64_t x = g.x.window.begin + NextCoordinate(index, g.x.window.size());
  const int64_t mid = NextCoordinate(index, g.middle);
  const int64_t y = g.y.window.begin + NextCoordinate(index, g.y.window.size());
  const Plane plane = g.PlaneAt(g.groups.begin + index, mid, inner);
  output[plane.output + g.OutputOffset(y, x)] = DirectSum(g, input, mask, plane, y, x);
}

}  // namespace

absl::Status ConvolveBasic(const CudaContext& cuda, const Geometry& g, const KernelArgs& args) {
  const int64_t count =
      g.groups.size() * g.y.window.size() * g.middle * g.x.window.size() * g.inner;
  return DispatchConvolved(args.results[0].spec.dtype, [&]<typename T>() {
    return Launch(cuda, GridFor(count), BasicKernel<T>, g, args.operands[0].as<T>(),
                  args.operands[1].as<T>(), args.results[0].as<T>(), count);
  });
}

}  // namespace gpulane
