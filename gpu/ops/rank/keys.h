#pragma once

#include <cstdint>
#include <type_traits>

#include "gpu/array/dtype.h"

namespace gpulane {

// Turns the bits of elements into unsigned keys that have their order, and back. Unlike
// ToOrderKey(), it learns the type at run time, so kernels exist only for each size of element.
// It also keeps the sign of a zero, which it puts below 0.0.
struct KeyCodec {
  enum class Order : uint8_t { kAscending, kDescendingNanFirst, kDescendingNanLast };

  static KeyCodec For(DType dtype, Order order);

  template <typename Bits>
  GPULANE_HOST_DEVICE Bits Encode(Bits bits) const {
    const auto key = static_cast<Bits>(bits ^ Flips<Bits>(IsHigh(bits)));
    const bool nan = static_cast<Bits>(bits & ~kHigh<Bits>) > static_cast<Bits>(greatest_magnitude);
    return nan ? static_cast<Bits>(nan_key) : key;
  }

  template <typename Bits>
  GPULANE_HOST_DEVICE Bits Decode(Bits key) const {
    return static_cast<Bits>(key ^ Flips<Bits>(IsHigh<Bits>(key ^ static_cast<Bits>(flips))));
  }

  // The bits that are flipped in an element whose highest is clear, and in any other.
  uint64_t flips;
  uint64_t flips_if_high;
  // Without its highest bit, any greater element is NaN.
  uint64_t greatest_magnitude;
  uint64_t nan_key;

 private:
  template <typename Bits>
  static constexpr auto kHigh = static_cast<Bits>(Bits{1} << (8 * sizeof(Bits) - 1));

  template <typename Bits>
  GPULANE_HOST_DEVICE static bool IsHigh(Bits bits) {
    return static_cast<std::make_signed_t<Bits>>(bits) < 0;
  }

  template <typename Bits>
  GPULANE_HOST_DEVICE Bits Flips(bool high) const {
    return high ? static_cast<Bits>(flips_if_high) : static_cast<Bits>(flips);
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
