// The arithmetic of those functions that is too long for their rows in functions.h. T is float,
// double, or an integer of 32 or 64 bits. None of it traps, whatever the operands.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "gpu/array/convert.h"

namespace gpulane {

// The lowest integer wraps.
template <typename T>
GPULANE_HOST_DEVICE T Negated(T x) {
  return static_cast<T>(0 - static_cast<Unsigned<sizeof(T)>>(x));
}

template <typename T>
GPULANE_HOST_DEVICE bool HasSignBit(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::signbit(x);
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

template <typename T>
GPULANE_HOST_DEVICE bool IsInfinite(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::isinf(x);
  return false;
}

template <typename T>
GPULANE_HOST_DEVICE T Magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(x);
  } else {
    return HasSignBit(x) ? Negated(x) : x;
  }
}

template <typename T>
GPULANE_HOST_DEVICE T Sign(T x) {
  return IsNan(x) ? x : static_cast<T>(x == 0 ? 0 : HasSignBit(x) ? -1 : 1);
}

template <typename T>
struct Division {
  T quotient;
  T remainder;
};

// As Python's divmod(): the quotient is rounded down, and the remainder has the divisor's sign.
template <typename T>
GPULANE_HOST_DEVICE Division<T> DivideDown(T x, T a) {
  Division<T> result = {};
  if constexpr (std::is_floating_point_v<T>) {
    result.remainder = std::fmod(x, a);
    if (a == 0) return {x / a, result.remainder};
    // This is whole but for rounding, unlike x / a, which can round up to the next whole number.
    result.quotient = (x - result.remainder) / a;
  } else {
    if (a == 0) return result;
    if (std::is_signed_v<T> && a == static_cast<T>(-1)) return {Negated(x), 0};
    result = {x / a, x % a};
  }
  if (result.remainder != 0 && HasSignBit(result.remainder) != HasSignBit(a))
    result = {result.quotient - 1, result.remainder + a};
  if constexpr (std::is_floating_point_v<T>) {
    const T below = std::floor(result.quotient);
    result.quotient = result.quotient == 0               ? std::copysign(T{0}, x / a)
                      : result.quotient - below > T{0.5} ? below + 1
                                                         : below;
    if (result.remainder == 0) result.remainder = std::copysign(T{0}, a);
  }
  return result;
}

// Integers come as their bits.
template <typename T>
GPULANE_HOST_DEVICE T Raised(T x, T a) {
  if constexpr (std::is_floating_point_v<T>) {
    return a == 2 ? x * x : std::pow(x, a);
  } else {
    T product = 1;
    for (; a != 0; a >>= 1, x *= x) product *= (a & 1) != 0 ? x : 1;
    return product;
  }
}

// A negative count is taken for a huge one.
template <typename T>
GPULANE_HOST_DEVICE bool ShiftsAllOut(T count) {
  return static_cast<Unsigned<sizeof(T)>>(count) >= 8 * sizeof(T);
}

template <typename T>
GPULANE_HOST_DEVICE T ShiftedLeft(T x, T count) {
  return ShiftsAllOut(count) ? 0 : x << count;
}

template <typename T>
GPULANE_HOST_DEVICE T ShiftedRight(T x, T count) {
  return ShiftsAllOut(count) ? static_cast<T>(HasSignBit(x) ? -1 : 0) : x >> count;
}

// CUDA's hypot() may round the largest float up to infinity.
template <typename T>
GPULANE_HOST_DEVICE T Hypotenuse(T x, T a) {
  const T length = std::hypot(x, a);
  const T larger = std::fmax(std::abs(x), std::abs(a));
  const T smaller = std::fmin(std::abs(x), std::abs(a));
  constexpr T kNegligible = sizeof(T) == 4 ? 0x1p-12 : 0x1p-27;
  return std::isinf(length) && smaller < larger * kNegligible ? larger : length;
}

template <typename T>
GPULANE_HOST_DEVICE T LogAddExp(T x, T a) {
  // Equal infinities have no difference.
  if (x == a) return x + T{std::numbers::ln2_v<T>};
  return (x > a ? x : a) + std::log1p(std::exp(-std::abs(x - a)));
}

}  // namespace gpulane
