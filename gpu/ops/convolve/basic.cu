#include "gpu/ops/convolve/kernels.cuh"

namespace gpulane {
namespace {

// Takes the fastest-varying coordinate off `index`.
__device__ int64_t NextCoordinate(int64_t& index, int64_t size) {
  if (size == 1) return 0;
  const int64_t coordinate = index % size;
  index /= size;
  return coordinate;
}

// The sum over `taps` positions from `x` of one extended row. `row` is null for a row of zeros,
// which still counts: zero times an infinite weight is NaN.
template <typename T>
__device__ T SumRun(const Geometry& g, const T* row, int64_t x, const T* weights, int taps) {
  T sum = 0;
  if (row != nullptr && x >= 0 && x + taps <= g.x.length) {
    row += x * g.inner;
#pragma unroll 4
    for (int t = 0; t < taps; ++t) sum += weights[t * g.x.mask_stride] * row[t * g.inner];
  } else {
#pragma unroll 1
    for (int t = 0; t < taps; ++t) {
      const int64_t from = row != nullptr ? Extend(x + t, g.x.length, g.boundary) : kOutside;
      sum += weights[t * g.x.mask_stride] * (from == kOutside ? T{0} : row[from * g.inner]);
    }
  }
  return sum;
}

template <typename T>
__global__ void BasicKernel(const __grid_constant__ Geometry g, const T* __restrict__ input,
                            const T* __restrict__ mask, T* __restrict__ output, int64_t count) {
  int64_t index = ThreadIndex();
  if (index >= count) return;
  const int64_t inner = NextCoordinate(index, g.inner);
  const int64_t x = g.x.window.begin + NextCoordinate(index, g.x.window.size());
  const int64_t mid = NextCoordinate(index, g.middle);
  const int64_t y = g.y.window.begin + NextCoordinate(index, g.y.window.size());
  const int64_t group = g.groups.begin + index;
  const int64_t at = g.OutputRow(group, y, mid) + x * g.inner + inner;

  Total<T> total = 0;
  const T* weights = mask + g.FirstTap(at);
  for (int64_t ty = 0; ty < g.y.taps; ++ty, weights += g.y.mask_stride) {
    const int64_t from = Extend(y + g.y.origin + ty, g.y.length, g.boundary);
    const T* row = from == kOutside ? nullptr : input + g.InputRow(group, from, mid) + inner;
    for (int64_t tx = 0; tx < g.x.taps; tx += kChainLength<T>) {
      total += SumRun(g, row, x + g.x.origin + tx, weights + tx * g.x.mask_stride,
                      min(int64_t{kChainLength<T>}, g.x.taps - tx));
    }
  }
  output[at] = total;
}

}  // namespace

absl::Status ConvolveBasic(const CudaContext& cuda, const Geometry& g, const Call& call) {
  const int64_t count =
      g.groups.size() * g.y.window.size() * g.middle * g.x.window.size() * g.inner;
  return DispatchConvolved(call.results[0].spec.dtype, [&]<typename T>() {
    return Launch(cuda, GridFor(count), BasicKernel<T>, g, call.operands[0].as<T>(),
                  call.operands[1].as<T>(), call.results[0].as<T>(), count);
  });
}

}  // namespace gpulane
