// The passes around the transforms of by_fft.h, as functions of an element.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "gpu/fft/mixed_radix.h"
#include "gpu/ops/convolve_nd/stencil.h"

namespace gpulane::by_fft {

// In the order of which wins.
enum class Mark : uint8_t { kClean, kNeedsSum, kNan };

// Not 0 if any element had such a mark.
struct Findings {
  int in_input;
  int needing_sums;
};

template <typename T>
GPULANE_HOST_DEVICE bool IsFinite(T value) {
  if constexpr (kIsComplex<T>) {
    return std::isfinite(value.real) && std::isfinite(value.imaginary);
  } else {
    return std::isfinite(value);
  }
}

// Several threads may raise one at once.
GPULANE_HOST_DEVICE void Raise(int& flag) {
#ifdef __CUDA_ARCH__
  if (flag == 0) atomicOr(&flag, 1);
#else
  if (__atomic_load_n(&flag, __ATOMIC_RELAXED) == 0) __atomic_store_n(&flag, 1, __ATOMIC_RELAXED);
#endif
}

// The extended input, with room for the transform. Its axes are the window's.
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

template <typename T>
struct Extended {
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
    const T sample = offset != kUnused ? sums.arrays().Load(offset) : T{};
    const bool clean = IsFinite(sample);
    const bool spreads = IsNan(sample) && !sums.arrays().skip_zeros;
    padded[index] = clean ? sample : T{};
    marks[index] = clean ? Mark::kClean : spreads ? Mark::kNan : Mark::kNeedsSum;
    if (!clean) Raise(findings->in_input);
  }

  DirectSums<T> sums;
  Padding padding;
  T* padded;
  Mark* marks;
  Findings* findings;
};

// The weights in the order of the taps, conjugated for a correlation by spectra.
template <typename T>
struct Weights {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const T* weight = mask;
    int64_t rest = index;
    for (int a = window.rank - 1; a >= 0; rest /= window.axes[a--].taps)
      weight += rest % window.axes[a].taps * window.axes[a].mask_stride;
    if constexpr (kIsComplex<T>) {
      ordered[index] = weight->Conjugate();
    } else {
      ordered[index] = *weight;
    }
  }

  Window window;
  const T* mask;
  T* ordered;
};

template <typename T>
struct Multiply {
  GPULANE_HOST_DEVICE const Complex<T>* RowAt(int64_t row) const {
    const Complex<T>* first = of_mask;
    for (int a = rank - 2; a >= 0; --a) first += lengths[a].Split(row) * strides[a];
    return first;
  }

  GPULANE_HOST_DEVICE void operator()(const Complex<T>* row, int64_t column, int64_t index) const {
    const Complex<T> product = spectrum[index] * row[column * strides[rank - 1]].Conjugate();
    spectrum[index] = {product.real * scale, product.imaginary * scale};
  }

  int rank;
  Complex<T>* spectrum;
  const Complex<T>* of_mask;
  T scale;
  AxisLengths lengths;
  // In the mask's spectrum.
  int64_t strides[Window::kMaxAxes];
};

// Takes the outputs from the padded array. One that needs its sum is left as an infinity.
template <typename T>
struct Crop {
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
    using Limits = std::numeric_limits<RealOf<T>>;
    const int64_t at = row + column;
    const Mark mark = marks != nullptr ? marks[at] : Mark::kClean;
    T value = padded[at];
    if (mark == Mark::kNan) {
      value = value * Convert<T>(Limits::quiet_NaN());
    } else if (mark == Mark::kNeedsSum || !IsFinite(value)) {
      value = Convert<T>(Limits::infinity());
      Raise(findings->needing_sums);
    }
    sums.arrays().output[index] = value;
  }

  DirectSums<T> sums;
  Padding padding;
  const T* padded;
  const Mark* marks;
  Findings* findings;
};

template <typename T>
struct Repair {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    T& output = sums.arrays().output[first + index];
    if (IsNan(output) || IsFinite(output)) return;
    output = sums.At(first + index);
    Raise(findings->needing_sums);
  }

  DirectSums<T> sums;
  int64_t first;
  Findings* findings;
};

}  // namespace gpulane::by_fft
