#pragma once

#include <cstdint>
#include <type_traits>

#include "gpu/array/dtype.h"

namespace gpulane {

// Turns the bits of elements into unsigned keys that have their order, and back. Unlike
// ToOrderKey(), it learns the type at run time, so kernels exist only for each size of element.
// It also loses no bit. So -0.0 is below 0.0, and NaNs have some order among themselves.
struct KeyCodec {
  enum class Order : uint8_t { kAscending, kDescendingNanFirst, kDescendingNanLast };

  static KeyCodec For(DType dtype, Order order);

  template <typename Bits>
  GPULANE_HOST_DEVICE Bits Encode(Bits bits) const {
    return static_cast<Bits>(Ascending(bits) ^ static_cast<Bits>(reversal));
  }
  template <typename Bits>
  GPULANE_HOST_DEVICE Bits Decode(Bits key) const {
    return FromAscending(static_cast<Bits>(key ^ static_cast<Bits>(reversal)));
  }

  // The same, for Order::kAscending. No float has a single byte, which spares those some work.
  template <typename Bits>
  GPULANE_HOST_DEVICE Bits Ascending(Bits bits) const {
    if constexpr (sizeof(Bits) == 1) return bits ^ static_cast<Bits>(offset);
    return static_cast<Bits>(Folded(bits) + static_cast<Bits>(offset));
  }
  template <typename Bits>
  GPULANE_HOST_DEVICE Bits FromAscending(Bits key) const {
    if constexpr (sizeof(Bits) == 1) return Ascending(key);
    return Folded(static_cast<Bits>(key - static_cast<Bits>(offset)));
  }

  // What is flipped in a negative float, so that floats order as signed integers do.
  uint64_t magnitude;
  // It takes the least value to 0. Floats have NaNs at both ends, and one end's wrap round.
  uint64_t offset;
  uint64_t reversal;

 private:
  template <typename Bits>
  GPULANE_HOST_DEVICE Bits Folded(Bits bits) const {
    const auto negative =
        static_cast<Bits>(static_cast<std::make_signed_t<Bits>>(bits) >> (8 * sizeof(Bits) - 1));
    return static_cast<Bits>(bits ^ (negative & static_cast<Bits>(magnitude)));
  }
};

// Calls `visit.template operator()<Bits>()` with the unsigned integer of that many bytes.
template <typename Visitor>
decltype(auto) DispatchKeys(int size, Visitor visit) {
  if (size == 1) return visit.template operator()<uint8_t>();
  if (size == 2) return visit.template operator()<uint16_t>();
  if (size == 4) return visit.template operator()<uint32_t>();
  return visit.template operator()<uint64_t>();
}

}  // namespace gpulane
