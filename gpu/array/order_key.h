// Unsigned integers that order as NumPy orders the elements they stand for.
#pragma once

#include <bit>
#include <limits>
#include <type_traits>

#include "gpu/array/convert.h"

namespace gpulane {

template <typename T>
using OrderKey = Unsigned<sizeof(T)>;

template <typename T>
inline constexpr auto kSignBit = static_cast<OrderKey<T>>(OrderKey<T>{1} << (8 * sizeof(T) - 1));

template <typename T>
inline constexpr auto kLargestKey = std::numeric_limits<OrderKey<T>>::max();

// For types of up to 16 bits.
template <typename T>
inline constexpr int kKeyCount = 1 << 8 * sizeof(T);

// Every NaN has the largest key in both directions, and -0.0 has the key of 0.0. No other float
// has the largest key or the smallest.
template <typename T>
GPULANE_HOST_DEVICE OrderKey<T> ToOrderKey(T value, bool descending) {
  using Key = OrderKey<T>;
  Key key;
  if constexpr (kIsInexact<T>) {
    if (IsNan(value)) return kLargestKey<T>;
    key = value == 0 ? 0 : std::bit_cast<Key>(value);
    key ^= value < 0 ? kLargestKey<T> : kSignBit<T>;
  } else {
    key = Convert<Key>(value) ^ (std::is_signed_v<T> ? kSignBit<T> : 0);
  }
  return descending ? static_cast<Key>(~key) : key;
}

// The same, but -0.0 has the key next to that of 0.0, which no other float has.
template <typename T>
GPULANE_HOST_DEVICE OrderKey<T> ToSignedZeroKey(T value, bool descending = false) {
  if constexpr (kIsInexact<T>) {
    if (std::bit_cast<OrderKey<T>>(value) == kSignBit<T>)
      return descending ? kSignBit<T> : kSignBit<T> - 1;
  }
  return ToOrderKey(value, descending);
}

// The inverse of both, except for what the key forgot: the sign of a zero and the bits of a NaN.
template <typename T>
GPULANE_HOST_DEVICE T FromOrderKey(OrderKey<T> key, bool descending) {
  using Key = OrderKey<T>;
  if (descending) key = static_cast<Key>(~key);
  if constexpr (kIsInexact<T>) {
    key ^= (key & kSignBit<T>) != 0 ? kSignBit<T> : kLargestKey<T>;
    return std::bit_cast<T>(key);
  } else {
    return static_cast<T>(key ^ (std::is_signed_v<T> ? kSignBit<T> : 0));
  }
}

}  // namespace gpulane
