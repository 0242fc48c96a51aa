// Floats convolve more quickly than int64 does, and often give the same results.
#pragma once

#include "gpu/ops/contract.h"

namespace gpulane {

// What the choice depends on, beside the operands.
struct IntegerConvolution {
  int64_t taps;
  // From so many taps, an FFT in float64 is quicker than direct sums in float32.
  int64_t least_taps_against_float32;
  // The most samples that one transform takes, or 0 if there may be none.
  double transformed;

  // A type in which rounding gives the exact result, whatever the input's elements are.
  DType TypeFor(const Operand& input, const Operand& mask) const;

  // Whether an FFT in float64 does, for the input's largest magnitude and the mask's L2 norm.
  bool IsExactByFft(double largest, double norm) const;
};

}  // namespace gpulane
