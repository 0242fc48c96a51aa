// Ways to combine elements in any order, for reductions and scans on both devices. Each has a
// State, the State Of() a number, its Identity() and Combine().
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "gpu/array/dtype.h"
#include "gpu/array/host_device.h"

namespace gpulane {

// The type of a sum or a product.
inline DType TotalType(DType input) {
  return IsInexact(input) ? WidenedType(input) : IsUnsigned(input) ? DType::kUint64 : DType::kInt64;
}

template <typename T>
using DoubleOf = std::conditional_t<kIsComplex<T>, Complex<double>, double>;

// Floats accumulate in double. Integers accumulate as unsigned, which wraps to the same bits.
template <typename T>
using Accumulator = std::conditional_t<kIsInexact<T>, DoubleOf<T>, uint64_t>;

// The bits of TotalType().
template <typename T>
using TotalBits = std::conditional_t<kIsInexact<T>, Widened<T>, uint64_t>;

template <typename Number>
struct Sum {
  using State = Number;
  GPULANE_HOST_DEVICE static State Of(Number value) { return value; }
  GPULANE_HOST_DEVICE static State Identity() { return {}; }
  GPULANE_HOST_DEVICE static State Combine(State a, State b) { return a + b; }
};

template <typename Number>
struct Product {
  using State = Number;
  GPULANE_HOST_DEVICE static State Of(Number value) { return value; }
  GPULANE_HOST_DEVICE static State Identity() { return 1; }
  GPULANE_HOST_DEVICE static State Combine(State a, State b) { return a * b; }
};

// The exponent is kept apart, or the tree's order could overflow one part and underflow another
// where the whole product does neither.
template <>
struct Product<double> {
  struct State {
    double fraction;
    int64_t exponent;

    template <typename Float>
    GPULANE_HOST_DEVICE explicit operator Float() const {
      return static_cast<Float>(
          std::ldexp(fraction, static_cast<int>(std::clamp<int64_t>(exponent, -9999, 9999))));
    }
  };
  GPULANE_HOST_DEVICE static State Of(double value, int64_t exponent = 0) {
    int more = 0;
    const double fraction = std::frexp(value, &more);
    return {fraction, exponent + more};
  }
  GPULANE_HOST_DEVICE static State Identity() { return {1, 0}; }
  GPULANE_HOST_DEVICE static State Combine(State a, State b) {
    return Of(a.fraction * b.fraction, a.exponent + b.exponent);
  }
};

template <>
struct Product<Complex<double>> {
  struct State {
    Complex<double> fraction;
    int64_t exponent;

    template <typename Float>
    GPULANE_HOST_DEVICE explicit operator Complex<Float>() const {
      using Part = Product<double>::State;
      return {static_cast<Float>(Part{fraction.real, exponent}),
              static_cast<Float>(Part{fraction.imaginary, exponent})};
    }
  };
  GPULANE_HOST_DEVICE static State Of(Complex<double> value, int64_t exponent = 0) {
    int more = 0;
    std::frexp(std::fmax(std::abs(value.real), std::abs(value.imaginary)), &more);
    return {{std::ldexp(value.real, -more), std::ldexp(value.imaginary, -more)}, exponent + more};
  }
  GPULANE_HOST_DEVICE static State Identity() { return {{1, 0}, 0}; }
  GPULANE_HOST_DEVICE static State Combine(State a, State b) {
    return Of(a.fraction * b.fraction, a.exponent + b.exponent);
  }
};

}  // namespace gpulane
