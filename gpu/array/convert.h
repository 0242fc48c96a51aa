#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "gpu/array/dtype.h"
#include "gpu/array/host_device.h"

namespace gpulane {

// A complex number is NaN if either part is.
template <typename T>
GPULANE_HOST_DEVICE bool IsNan(T value) {
  if constexpr (kIsComplex<T>) {
    return std::isnan(value.real) || std::isnan(value.imaginary);
  } else if constexpr (kIsInexact<T>) {
    return std::isnan(static_cast<Widened<T>>(value));
  } else {
    return false;
  }
}

// A float whose last bit is set if any were lost, and which is otherwise cut short. Rounding that
// to a half gives what rounding `value` would.
template <typename From>
GPULANE_HOST_DEVICE float RoundedToOdd(From value) {
  if constexpr (std::is_same_v<From, float> || sizeof(From) < 4) {
    return value;
  } else if constexpr (std::is_integral_v<From> && sizeof(From) == 8) {
    constexpr From kPastDouble = 0x7ff;
    const bool fits = std::abs(static_cast<double>(value)) < 0x1p53 || (value & kPastDouble) == 0;
    return RoundedToOdd(
        static_cast<double>(fits ? value : (value & ~kPastDouble) | (kPastDouble + 1)));
  } else {
    const double exact = value;
    const auto near = static_cast<float>(exact);
    if (near == exact || std::isnan(near)) return near;
    const uint32_t away = std::abs(near) > std::abs(exact) ? 1 : 0;
    return std::bit_cast<float>((std::bit_cast<uint32_t>(near) - away) | 1);
  }
}

// One element as another type. A float becomes the nearest integer, ties to even, saturating, and
// NaN becomes 0. An integer that does not fit another wraps. A complex number keeps its real part.
template <typename To, typename From>
GPULANE_HOST_DEVICE To Convert(From value) {
  if constexpr (std::is_same_v<To, Bool>) {
    return static_cast<Bool>(value == From{} ? 0 : 1);
  } else if constexpr (std::is_same_v<From, Bool>) {
    return Convert<To>(value == Bool::kFalse ? 0 : 1);
  } else if constexpr (kIsComplex<From> && !kIsComplex<To>) {
    return Convert<To>(value.real);
  } else if constexpr (kIsHalf<From> && !std::is_same_v<To, From>) {
    return Convert<To, float>(value);
  } else if constexpr (kIsComplex<To> && !kIsComplex<From>) {
    return {static_cast<RealOf<To>>(value), 0};
  } else if constexpr (kIsHalf<To> && !kIsHalf<From>) {
    return To::Nearest(RoundedToOdd(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (IsNan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(std::rint(value));
  } else {
    return static_cast<To>(value);
  }
}

// The same for `count` elements in host memory.
void ConvertAll(DType from, const void* input, DType to, void* output, int64_t count);

}  // namespace gpulane
