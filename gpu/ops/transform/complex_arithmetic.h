// The arithmetic of those functions that is too long for their rows in complex_functions.h.
#pragma once

#include <cmath>
#include <complex>
#include <limits>
#include <numbers>

#ifdef __CUDACC__
#include <thrust/complex.h>
#endif

#include "gpu/array/rounded_product.h"
#include "gpu/ops/transform/arithmetic.h"

namespace gpulane {

// Both have the special cases of C's Annex G. Those of cuda::std lose digits near the branch
// points.
#ifdef __CUDA_ARCH__
namespace library = ::thrust;
#else
namespace library = ::std;
#endif

template <typename T>
GPULANE_HOST_DEVICE library::complex<T> ForLibrary(Complex<T> x) {
  return {x.real, x.imaginary};
}

template <typename T>
GPULANE_HOST_DEVICE Complex<T> FromLibrary(library::complex<T> x) {
  return {x.real(), x.imag()};
}

#define GPULANE_FROM_LIBRARY(function, x) FromLibrary(library::function(ForLibrary(x)))

template <typename T>
GPULANE_HOST_DEVICE bool IsInfinite(Complex<T> x) {
  return std::isinf(x.real) || std::isinf(x.imaginary);
}

template <typename T>
GPULANE_HOST_DEVICE T LargerPart(Complex<T> x) {
  return std::fmax(std::abs(x.real), std::abs(x.imaginary));
}

template <typename T>
GPULANE_HOST_DEVICE Complex<T> Scaled(Complex<T> x, T factor) {
  return {x.real * factor, x.imaginary * factor};
}

// With no fused multiply-add, a number times its conjugate is real, and both devices agree.
template <typename T>
GPULANE_HOST_DEVICE Complex<T> Times(Complex<T> x, Complex<T> a) {
  return {RoundedProduct(x.real, a.real) - RoundedProduct(x.imaginary, a.imaginary),
          RoundedProduct(x.real, a.imaginary) + RoundedProduct(x.imaginary, a.real)};
}

// A power of two that moves `x` away from both ends of the floats' range.
template <typename T>
GPULANE_HOST_DEVICE T RoomFor(Complex<T> x) {
  using Limits = std::numeric_limits<T>;
  constexpr T kUp = 1 / (Limits::epsilon() * Limits::epsilon());
  const T size = LargerPart(x);
  return size > Limits::max() / 4 ? T{0.25} : size < Limits::min() * kUp ? kUp : 1;
}

// By Smith's method, with Baudin's scaling.
template <typename T>
GPULANE_HOST_DEVICE Complex<T> Over(Complex<T> x, Complex<T> a) {
  if (a.imaginary == 0) return x / a.real;
  const T scale = RoomFor(a) / RoomFor(x);
  x = Scaled(x, RoomFor(x));
  a = Scaled(a, RoomFor(a));
  if (std::abs(a.real) < std::abs(a.imaginary)) {
    x = {x.imaginary, -x.real};
    a = {a.imaginary, -a.real};
  }
  const T ratio = a.imaginary / a.real;
  const Complex<T> turned{x.real + x.imaginary * ratio, x.imaginary - x.real * ratio};
  return Scaled(turned / (a.real + a.imaginary * ratio), scale);
}

// x / |x|.
template <typename T>
GPULANE_HOST_DEVICE Complex<T> Direction(Complex<T> x) {
  if (x == Complex<T>{}) return {};
  if (!IsNan(x) && std::isinf(x.real) != std::isinf(x.imaginary))
    return std::isinf(x.real) ? Complex<T>{Sign(x.real), 0} : Complex<T>{0, Sign(x.imaginary)};
  x = x / LargerPart(x);
  return x / std::sqrt(x.real * x.real + x.imaginary * x.imaginary);
}

// The libraries also keep the digits of a real part that is tiny beside the angle, which takes a
// GPU three times as long.
template <typename T>
GPULANE_HOST_DEVICE Complex<T> ComplexLog(Complex<T> x) {
  const T angle = std::atan2(x.imaginary, x.real);
  const T large = LargerPart(x);
  const T small = std::abs(x.real) == large ? x.imaginary : x.real;
  if (large > T{0x1p-60} && large < T{0x1p60}) [[likely]] {
    // Near 1, what the square has lost is much of its logarithm.
    const T square = large * large + small * small;
    const T lost = ((large - 1) * (large + 1) + small * small) - (square - 1);
    return {(std::log(square) + (square > T{0.5} && square < 2 ? lost : 0)) / 2, angle};
  }
  if (IsInfinite(x)) return {large, angle};
  const T scale = RoomFor(x);
  return {std::log(std::hypot(large * scale, small * scale)) - std::log(scale), angle};
}

// These are the library's, but for the ends of the floats' range, where Thrust loses digits, and
// for the special cases that the array API standard has otherwise.
template <typename T>
GPULANE_HOST_DEVICE Complex<T> ComplexRoot(Complex<T> x) {
  const T scale = std::fmax(RoomFor(x), T{1});
  const Complex<T> root = GPULANE_FROM_LIBRARY(sqrt, Scaled(x, scale));
  return scale == 1 ? root : Scaled(root, T{std::numeric_limits<T>::epsilon()});
}

template <typename T>
GPULANE_HOST_DEVICE Complex<T> ComplexTanh(Complex<T> x) {
  if (std::isinf(x.real)) return {Sign(x.real), std::copysign(T{0}, x.imaginary)};
  const Complex<T> result = GPULANE_FROM_LIBRARY(tanh, x);
  return {x.real == 0 ? x.real : result.real, result.imaginary};
}

template <typename T>
GPULANE_HOST_DEVICE Complex<T> ComplexTan(Complex<T> x) {
  const Complex<T> turned = ComplexTanh<T>({-x.imaginary, x.real});
  return {turned.imaginary, -turned.real};
}

template <typename T>
GPULANE_HOST_DEVICE Complex<T> ComplexAcosh(Complex<T> x) {
  if (x.real == 0 && std::isnan(x.imaginary)) return {x.imaginary, std::numbers::pi_v<T> / 2};
  return GPULANE_FROM_LIBRARY(acosh, x);
}

template <typename T>
GPULANE_HOST_DEVICE Complex<T> ExpMinusOne(Complex<T> x) {
  if (!(std::abs(x.real) < 1 && std::isfinite(x.imaginary)))
    return GPULANE_FROM_LIBRARY(exp, x) - Complex<T>{1, 0};
  const T sine = std::sin(x.imaginary / 2);
  const T versine = 2 * sine * sine;
  const T growth = std::expm1(x.real);
  // Adding 0 turns -0.0 into 0.0.
  return {growth * (1 - versine) - versine + 0, (growth + 1) * std::sin(x.imaginary)};
}

template <typename T>
GPULANE_HOST_DEVICE Complex<T> LogOfOnePlus(Complex<T> x) {
  const Complex<T> sum{1 + x.real, x.imaginary};
  if (IsNan(x) || LargerPart(x) >= T{0.5}) return ComplexLog(sum);
  return {std::log1p(x.real * (2 + x.real) + x.imaginary * x.imaginary) / 2,
          std::atan2(sum.imaginary, sum.real)};
}

// Small whole powers, and real powers of positive numbers, are exact where they can be.
template <typename T>
GPULANE_HOST_DEVICE Complex<T> ComplexPower(Complex<T> x, Complex<T> a) {
  constexpr T kNan = std::numeric_limits<T>::quiet_NaN();
  if (a == Complex<T>{}) return {1, 0};
  if (x == Complex<T>{}) return a.real > 0 ? Complex<T>{} : Complex<T>{kNan, kNan};
  if (a.imaginary == 0 && x.imaginary == 0 && x.real > 0) return {std::pow(x.real, a.real), 0};
  if (a.imaginary == 0 && std::abs(a.real) <= 4 && std::rint(a.real) == a.real) {
    const Complex<T> factor = a.real < 0 ? Over({1, 0}, x) : x;
    Complex<T> product = factor;
    for (int left = static_cast<int>(std::abs(a.real)); left > 1; --left)
      product = Times(product, factor);
    if (!IsNan(product)) return product;
  }
  return GPULANE_FROM_LIBRARY(exp, Times(a, ComplexLog(x)));
}

}  // namespace gpulane
