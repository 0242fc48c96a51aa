// One output of a convolution, by its definition and straight from global memory.
#pragma once

#include <algorithm>

#include "gpu/array/convert.h"
#include "gpu/ops/convolve/geometry.h"

namespace gpulane {

// The sum over `taps` positions from `x` of one extended row. `row` is null for a row of zeros,
// which still counts: zero times an infinite weight is NaN.
template <typename T>
__device__ T SumRun(const Geometry& g, const T* row, int64_t x, const T* weights, int taps) {
  // Integers have no such weight, and in a short row many taps lie on the boundary's zeros.
  if (std::is_integral_v<T> && g.boundary == Boundary::kZero) {
    const int skipped = std::clamp<int64_t>(-x, 0, taps);
    taps = row == nullptr ? 0 : std::clamp<int64_t>(g.x.length - x, skipped, taps) - skipped;
    x += skipped;
    weights += skipped * g.x.mask_stride;
  }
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
__device__ T DirectSum(const Geometry& g, const T* input, const T* mask, const Plane& plane,
                       int64_t y, int64_t x) {
  Total<T> total = 0;
  const T* weights = mask + g.FirstTap(plane.output);
  for (int64_t ty = 0; ty < g.y.taps; ++ty, weights += g.y.mask_stride) {
    const int64_t from = Extend(y + g.y.origin + ty, g.y.length, g.boundary);
    const T* row = from == kOutside ? nullptr : input + plane.input + g.InputOffset(from, 0);
    for (int64_t tx = 0; tx < g.x.taps && !IsNan(total); tx += kChainLength<T>) {
      total += SumRun(g, row, x + g.x.origin + tx, weights + tx * g.x.mask_stride,
                      min(int64_t{kChainLength<T>}, g.x.taps - tx));
    }
  }
  return total;
}

}  // namespace gpulane
