// Batcher's sorting networks on keys in registers. The compiler drops every comparison that no
// wanted output depends on, which makes selection networks of them.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "gpu/array/host_device.h"

namespace gpulane::networks {

// These work on vectors too.
template <typename T>
GPULANE_HOST_DEVICE T Lesser(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
GPULANE_HOST_DEVICE T Greater(T a, T b) {
  return a < b ? b : a;
}

// {make<0>(), make<1>(), ...}, with no loop that might keep the keys out of registers.
template <typename T, size_t kCount, typename Make>
GPULANE_HOST_DEVICE std::array<T, kCount> Build(Make make) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array<T, kCount>{make(std::integral_constant<size_t, kIndex>())...};
  }(std::make_index_sequence<kCount>());
}

template <size_t kFirst, size_t kCount, size_t kStep = 1, typename T, size_t kAll>
GPULANE_HOST_DEVICE std::array<T, kCount> Pick(const std::array<T, kAll>& keys) {
  return Build<T, kCount>([&](auto i) { return keys[kFirst + i * kStep]; });
}

// Of two sorted lists.
template <typename T, size_t kA, size_t kB>
GPULANE_HOST_DEVICE std::array<T, kA + kB> Merge(const std::array<T, kA>& a,
                                                 const std::array<T, kB>& b) {
  if constexpr (kA == 0) {
    return b;
  } else if constexpr (kB == 0) {
    return a;
  } else if constexpr (kA + kB == 2) {
    return {Lesser(a[0], b[0]), Greater(a[0], b[0])};
  } else {
    constexpr size_t kEvens = (kA + 1) / 2 + (kB + 1) / 2;
    constexpr size_t kOdds = kA / 2 + kB / 2;
    const auto evens = Merge(Pick<0, (kA + 1) / 2, 2>(a), Pick<0, (kB + 1) / 2, 2>(b));
    const auto odds = Merge(Pick<1, kA / 2, 2>(a), Pick<1, kB / 2, 2>(b));
    return Build<T, kA + kB>([&]<size_t kIndex>(std::integral_constant<size_t, kIndex>) {
      constexpr size_t kPair = (kIndex + 1) / 2;
      if constexpr (kIndex == 0 || kPair > kOdds) {
        return evens[kPair];
      } else if constexpr (kPair == kEvens) {
        return odds[kPair - 1];
      } else {
        return kIndex % 2 == 1 ? Lesser(odds[kPair - 1], evens[kPair])
                               : Greater(odds[kPair - 1], evens[kPair]);
      }
    });
  }
}

template <typename T, size_t kCount>
GPULANE_HOST_DEVICE std::array<T, kCount> Sort(const std::array<T, kCount>& keys) {
  if constexpr (kCount == 1) {
    return keys;
  } else {
    return Merge(Sort(Pick<0, kCount / 2>(keys)),
                 Sort(Pick<kCount / 2, kCount - kCount / 2>(keys)));
  }
}

}  // namespace gpulane::networks
