// Resampling in one form for both devices.
#pragma once

#include "gpu/array/divisor.h"
#include "gpu/ops/resample/resample.h"
#include "gpu/ops/window/halo.h"

namespace gpulane {

// The input is [groups, length, channels] of real numbers, and the result likewise. Each output has
// a phase, and is the sum over t of taps[phase + t * up] * X[newest - t], as far as there are taps.
struct Polyphase {
  // Rounding error grows with the length of a running sum, so one takes no more products.
  static constexpr int kChainLength = 128;

  struct Output {
    int64_t newest;
    int phase;
    int taps;
  };

  // For operands that Describe() has accepted.
  static Polyphase Of(const Resample& op, Operands operands);

  Cost cost(int64_t least_outputs = 0) const;

  GPULANE_HOST_DEVICE Output OutputAt(int64_t output) const {
    int64_t advance = up.Split(output) * down + first_phase;
    const auto phase = static_cast<int>(up.Split(advance));
    return {first_newest + output * down + advance, phase, TapsOf(phase)};
  }
  GPULANE_HOST_DEVICE int TapsOf(int64_t phase) const {
    return phase < long_phases ? depth : depth - 1;
  }

  GPULANE_HOST_DEVICE bool HasZerosOutside() const {
    return boundary == Boundary::kZero && constant == 0;
  }

  // Of any position. `line` is the channel's first sample.
  template <typename T>
  GPULANE_HOST_DEVICE T Sample(const T* line, int64_t channel, int64_t position) const {
    const int64_t at = Extend(position, length, boundary);
    if (at != kOutside) return line[at * channels];
    return complex && channel % 2 == 1 ? 0 : static_cast<T>(constant);
  }

  int64_t groups;
  int64_t length;
  int64_t outputs;
  int64_t channels;
  // The channels are the parts of complex numbers.
  bool complex;
  Boundary boundary;
  double constant;
  Divisor up;
  int64_t down;
  int64_t first_phase;
  int64_t first_newest;
  // The most taps that a phase has, and how many phases have so many.
  int depth;
  int long_phases;
};

}  // namespace gpulane
