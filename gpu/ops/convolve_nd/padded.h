// The extended input as an array with room for a transform, and the passes into it and out of it.
#pragma once

#include <algorithm>

#include "gpu/fft/mixed_radix.h"
#include "gpu/ops/convolve_nd/stencil.h"
#include "gpu/ops/stages.h"

namespace gpulane::by_fft {

// Its axes are the window's.
struct Padding {
  explicit Padding(const Window& window) {
    for (int a = 0; a < window.rank; ++a) {
      const WindowAxis& axis = window.axes[a];
      lengths[a] =
          Divisor(axis.source < 0 ? std::max<int64_t>(axis.length, 1)
                                  : QuickLength(std::max<int64_t>(axis.outputs, 1) + axis.span()));
    }
  }

  Shape shape(int rank) const {
    Shape all;
    for (int a = 0; a < rank; ++a) all.push_back(lengths[a].value());
    return all;
  }

  AxisLengths lengths;
};

// Shares out a function of an array's elements, which has much to compute only once for a row. An
// index stands for some elements of one. On a GPU, those of a warp's threads are interleaved.
template <typename Function>
struct ByRows {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t lane = lanes.Split(index);
    const int64_t begin = pieces.Split(index) * kPiece;
    const auto row = function.RowAt(index);
    for (int64_t column = begin + lane; column < begin + kPiece && column < width;
         column += lanes.value())
      function(row, column, index * width + column);
  }

  static constexpr int64_t kPiece = 256;

  Function function;
  int64_t width;
  Divisor pieces;
  Divisor lanes;
};

template <typename Context, typename Function>
absl::Status EachOf(Stages<Context>& stages, const Shape& shape, const Function& function) {
  const int64_t width = std::max<int64_t>(shape.back(), 1);
  const int64_t pieces = CeilDiv(width, ByRows<Function>::kPiece);
  const int64_t lanes = std::is_same_v<Context, CpuContext> ? 1 : std::min<int64_t>(width, 32);
  return stages.Each(ArraySpec{.shape = shape}.count() / width * pieces * lanes,
                     ByRows<Function>{function, width, Divisor(pieces), Divisor(lanes)});
}

inline Shape LengthsOf(const Window& window, int64_t WindowAxis::* length) {
  Shape shape;
  for (const WindowAxis& axis : std::span(window.axes, window.rank)) shape.push_back(axis.*length);
  return shape;
}

template <typename T, typename Visitor>
struct ExtendedSamples {
  // The room for the transform, which gets zeros.
  static constexpr int64_t kUnused = kOutside - 1;

  GPULANE_HOST_DEVICE int64_t Locate(int a, int64_t position, int64_t offset) const {
    const WindowAxis& axis = sums.window().axes[a];
    if (offset == kUnused || position >= axis.outputs + axis.span()) return kUnused;
    return Combine(offset, axis.Locate(position + axis.origin, sums.window().boundary));
  }

  GPULANE_HOST_DEVICE int64_t RowAt(int64_t row) const {
    int64_t offset = 0;
    for (int a = sums.window().rank - 2; a >= 0; --a)
      offset = Locate(a, padding.lengths[a].Split(row), offset);
    return offset;
  }

  GPULANE_HOST_DEVICE void operator()(int64_t row, int64_t column, int64_t index) const {
    const int64_t offset = Locate(sums.window().rank - 1, column, row);
    visit(index, offset != kUnused ? sums.arrays().Load(offset) : T{});
  }

  DirectSums<T> sums;
  Padding padding;
  Visitor visit;
};

// Queues visit(index, sample) for each element of the padded array.
template <typename Context, typename T, typename Visitor>
absl::Status EachSample(Stages<Context>& stages, const DirectSums<T>& sums, const Visitor& visit) {
  const Padding padding(sums.window());
  return EachOf(stages, padding.shape(sums.window().rank),
                ExtendedSamples<T, Visitor>{sums, padding, visit});
}

template <typename T, typename Visitor>
struct OutputPlaces {
  GPULANE_HOST_DEVICE int64_t RowAt(int64_t row) const {
    int64_t first = 0;
    int64_t stride = 1;
    for (int a = sums.window().rank - 2; a >= 0; --a) {
      stride *= padding.lengths[a + 1].value();
      first += sums.TakePosition(a, row) * stride;
    }
    return first;
  }

  GPULANE_HOST_DEVICE void operator()(int64_t row, int64_t column, int64_t index) const {
    visit(sums.arrays().output[index], row + column);
  }

  DirectSums<T> sums;
  Padding padding;
  Visitor visit;
};

// Queues visit(output, index) for each output, whose window begins there in the padded array.
template <typename Context, typename T, typename Visitor>
absl::Status EachOutput(Stages<Context>& stages, const DirectSums<T>& sums, const Visitor& visit) {
  return EachOf(stages, LengthsOf(sums.window(), &WindowAxis::outputs),
                OutputPlaces<T, Visitor>{sums, Padding(sums.window()), visit});
}

}  // namespace gpulane::by_fft
