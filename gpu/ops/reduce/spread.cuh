// A variance in one pass. A sum of squares would cancel when the mean is large, so each thread
// measures from its first element, and parts are combined as by Chan, Golub and LeVeque.
#pragma once

#include "gpu/ops/reduce/reducers.h"

namespace gpulane {

template <typename Number>
struct Spread {
  struct State {
    // The mean is these two together. Rounded to one, it would spoil the distance between two
    // parts.
    Number origin;
    Number offset;
    // Of the squared deviations.
    double sum;
    int64_t count;
  };

  // One thread's elements, which need no division until the end.
  struct Run {
    __device__ void Add(Number number) {
      if (count++ == 0) origin = number;
      sum = sum + (number - origin);
      squares += Norm(number - origin);
    }

    __device__ State Total() const {
      if (count == 0) return Identity();
      const Number mean = sum / static_cast<double>(count);
      // Squares that have overflowed stay infinite, but an infinite element gives NaN.
      const bool overflowed = squares == HUGE_VAL && !IsNan(Times(mean, 0));
      return {origin, mean, overflowed ? squares : squares - Norm(mean) * count, count};
    }

    Number origin = {};
    Number sum = {};
    double squares = 0;
    int count = 0;
  };

  __device__ static double Norm(double x) { return x * x; }
  __device__ static double Norm(Complex<double> x) { return Norm(x.real) + Norm(x.imaginary); }
  __device__ static double Times(double x, double factor) { return x * factor; }
  __device__ static Complex<double> Times(Complex<double> x, double factor) {
    return {x.real * factor, x.imaginary * factor};
  }

  __device__ static State Identity() { return {}; }
  __device__ static State Combine(State a, State b) {
    if (a.count == 0) return b;
    if (b.count == 0) return a;
    const int64_t count = a.count + b.count;
    const double share = static_cast<double>(b.count) / static_cast<double>(count);
    const Number distance = (b.origin - a.origin) + (b.offset - a.offset);
    return {a.origin, a.offset + Times(distance, share),
            a.sum + b.sum + Norm(distance) * (share * static_cast<double>(a.count)), count};
  }
};

// Only a Tally reads these.
template <typename T>
struct LoadForSpread {
  Elements<T> input;
};

}  // namespace gpulane
