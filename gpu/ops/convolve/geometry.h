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

// One signal or image of the batch, and where it begins in the input and in the result.
struct Plane {
  int64_t group;
  int64_t mid;
  int64_t inner;
  int64_t input;
  int64_t output;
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
  // The same, in planes.
  int64_t channel_planes = 1;
  // The part of `outer` that this launch computes.
  Range groups;

  // The first of the convolved axes.
  const ConvolvedAxis& rows() const { return two_dimensional ? y : x; }

  // Where a row along x begins.
  GPULANE_HOST_DEVICE int64_t InputRow(int64_t group, int64_t row, int64_t mid) const {
    return ((group * y.length + row) * middle + mid) * x.length * inner;
  }
  GPULANE_HOST_DEVICE int64_t OutputRow(int64_t group, int64_t row, int64_t mid) const {
    return ((group * y.outputs + row) * middle + mid) * x.outputs * inner;
  }

  // Planes are numbered in the order of [outer, middle, inner].
  int64_t planes() const { return outer * middle * inner; }
  GPULANE_HOST_DEVICE Plane PlaneAt(int64_t group, int64_t mid, int64_t at) const {
    return {group, mid, at, InputRow(group, 0, mid) + at, OutputRow(group, 0, mid) + at};
  }
  GPULANE_HOST_DEVICE Plane PlaneAt(int64_t plane) const {
    if (middle * inner == 1) return PlaneAt(plane, 0, 0);
    return PlaneAt(plane / inner / middle, plane / inner % middle, plane % inner);
  }

  // Where an element lies, from the beginning of its plane.
  GPULANE_HOST_DEVICE int64_t InputOffset(int64_t row, int64_t column) const {
    return row * InputRow(0, 1, 0) + column * inner;
  }
  GPULANE_HOST_DEVICE int64_t OutputOffset(int64_t row, int64_t column) const {
    return row * OutputRow(0, 1, 0) + column * inner;
  }
  // The same for any position of the extended input, or kOutside for a 0.
  GPULANE_HOST_DEVICE int64_t ExtendedOffset(int64_t row, int64_t column) const {
    row = Extend(row, y.length, boundary);
    column = Extend(column, x.length, boundary);
    return row == kOutside || column == kOutside ? kOutside : InputOffset(row, column);
  }

  // How many multiplications the definition takes.
  double Products() const {
    return static_cast<double>(planes() * y.outputs * x.outputs) *
           static_cast<double>(y.taps * x.taps);
  }

  // The mask's element for the first tap of the result's element `output`.
  GPULANE_HOST_DEVICE int64_t FirstTap(int64_t output) const {
    return channels == 1 ? mask_first : mask_first + output / channel_stride % channels;
  }
};

struct ResolvedConvolution {
  Geometry geometry;
  Shape result_shape;
  // The input's axis that Geometry::rows() runs along.
  int first_axis;
};

// Checks `op` against the shapes. The geometry covers the whole result.
absl::StatusOr<ResolvedConvolution> Resolve(const Convolve& op, const ArraySpec& input,
                                            const ArraySpec& mask);

// The geometry of one launch.
absl::StatusOr<Geometry> GeometryOf(const Convolve& op, const KernelArgs& args);

// What it costs on any device by its definition, in two 1-D passes, and by FFT.
Cost CostOfDirect(const Geometry& g);
Cost CostOfSeparable(const Geometry& g);
Cost CostOfFft(const Geometry& g);

// For an algorithm that is not exact on integers: OK, or what it would need.
absl::Status CheckMayRound(const Operand& input, const Operand& mask);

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
