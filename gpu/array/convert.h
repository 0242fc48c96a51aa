#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "gpu/array/dtype.h"
#include "gpu/array/host_device.h"

namespace gpulane {

template <typename T>
GPULANE_HOST_DEVICE bool IsNan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

// One element as another type. A float becomes the nearest integer, ties to even, saturating, and
// NaN becomes 0. An integer that does not fit another wraps.
template <typename To, typename From>
GPULANE_HOST_DEVICE To Convert(From value) {
  if constexpr (std::is_same_v<To, Bool> || std::is_same_v<From, Bool>) {
    return static_cast<To>(value != From{} ? 1 : 0);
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
