// Every convolution in one form, so that kernels know nothing of axes, modes or correlation.
#pragma once

#include <cstdint>

#include "gpu/ops/convolve/convolve.h"

namespace gpulane {

// Along one axis, out[i] = sum over t in [0, taps) of weight(t) * X[i + origin + t].
struct ConvolvedAxis {
  int64_t length = 1;
  int64_t taps = 1;
  int64_t outputs = 1;
  int64_t origin = 0;
  // From the mask's element for tap t to that for t + 1.
  int64_t mask_stride = 0;
  // The outputs that this launch computes.
  Range window;
};

// The input is [outer, y.length, middle, x.length, inner], and the result likewise. In one
// dimension, y and `middle` have length 1.
struct Geometry {
  bool two_dimensional = false;
  int64_t outer = 1;
  int64_t middle = 1;
  int64_t inner = 1;
  ConvolvedAxis y;
  ConvolvedAxis x;
  Boundary boundary = Boundary::kZero;
  // The mask's element for the first tap of the first channel.
  int64_t mask_first = 0;
  // How many masks there are, and after how many elements of the result the next takes over.
  int64_t channels = 1;
  int64_t channel_stride = 1;
  // The part of `outer` that this launch computes.
  Range groups;

  // Where a row along x begins.
  GPULANE_HOST_DEVICE int64_t InputRow(int64_t group, int64_t row, int64_t mid) const {
    return ((group * y.length + row) * middle + mid) * x.length * inner;
  }
  GPULANE_HOST_DEVICE int64_t OutputRow(int64_t group, int64_t row, int64_t mid) const {
    return ((group * y.outputs + row) * middle + mid) * x.outputs * inner;
  }

  // The mask's element for the first tap of the result's element `output`.
  GPULANE_HOST_DEVICE int64_t FirstTap(int64_t output) const {
    return channels == 1 ? mask_first : mask_first + output / channel_stride % channels;
  }
};

struct ResolvedConvolution {
  Geometry geometry;
  Shape result_shape;
};

// Checks `op` against the shapes. The geometry covers the whole result.
absl::StatusOr<ResolvedConvolution> Resolve(const Convolve& op, const ArraySpec& input,
                                            const ArraySpec& mask);

// The geometry of one launch.
absl::StatusOr<Geometry> GeometryOf(const Convolve& op, const Call& call);

// Calls `visit.template operator()<T>()` with one of the three types that convolutions compute in.
// int64 computes as unsigned, which wraps.
template <typename Visitor>
decltype(auto) DispatchConvolved(DType dtype, Visitor visit) {
  if (dtype == DType::kFloat32) return visit.template operator()<float>();
  if (dtype == DType::kFloat64) return visit.template operator()<double>();
  return visit.template operator()<uint64_t>();
}

// Rounding error grows with the length of a running sum. So products are summed in T only
// kChainLength<T> at a time, and those sums in Total<T>.
template <typename T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
template <typename T>
inline constexpr int kChainLength = std::is_same_v<T, float> ? 128 : 512;

}  // namespace gpulane
