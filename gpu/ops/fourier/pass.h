// One pass over memory of a transform along an axis. It is a stage of Stockham's transform, as in
// MixedRadix, with a radix so large that each butterfly is a transform in fast memory.
#pragma once

#include "gpu/array/divisor.h"
#include "gpu/fft/mixed_radix.h"

namespace gpulane {

template <typename T>
struct FourierPass {
  // The elements of one butterfly.
  struct Line {
    int64_t input;
    int64_t output;
    // Element r is first turned by r times this.
    int64_t turn;
  };

  GPULANE_HOST_DEVICE Line LineAt(int64_t line) const {
    const int64_t within = input_stride.Split(line);
    int64_t block = within;
    const int64_t frequency = output_stride.Split(block);
    const int64_t start = line * input_stride.value() * radix.length();
    return {start + within, start + block * output_stride.value() * radix.length() + frequency,
            inner.Quotient(frequency) * unit};
  }

  GPULANE_HOST_DEVICE Complex<T> Load(const Line& line, int r) const {
    Complex<T> z = input[line.input + r * input_stride.value()];
    z.imaginary *= input_sign;
    return unit == 0 ? z : z * twiddles[r * line.turn];
  }

  GPULANE_HOST_DEVICE void Store(const Line& line, int r, Complex<T> z) const {
    output[line.output + r * output_stride.value()] = {z.real * real_scale,
                                                       z.imaginary * imaginary_scale};
  }

  MixedRadix<T> radix;
  const Complex<T>* input;
  Complex<T>* output;
  int64_t lines;
  // Between the elements of a line. Where one is not 1, neighbouring lines lie side by side.
  Divisor input_stride;
  Divisor output_stride;
  // The batch after the axis.
  Divisor inner;
  // The turn for each of the frequencies that earlier passes have made, or 0 for the first pass.
  int64_t unit;
  SplitRoots<T> twiddles;
  // An inverse transform is a forward one between two conjugations.
  T input_sign;
  T real_scale;
  T imaginary_scale;
};

}  // namespace gpulane
