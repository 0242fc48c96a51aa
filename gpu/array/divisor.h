#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "gpu/array/host_device.h"

namespace gpulane {

// Divides by a number that is fixed for a launch, with one multiplication. A GPU has no divider,
// and a 64-bit division there costs more than moving the element that it locates.
template <typename Int>
class BasicDivisor {
 public:
  // `value` is at least 1.
  explicit BasicDivisor(Int value = 1)
      : value_(value),
        shift_(std::bit_width(static_cast<Bits>(value - 1))),
        inverse_(static_cast<Bits>((__uint128_t{1} << (kBits - 1 + shift_)) / value + 1)) {}

  GPULANE_HOST_DEVICE Int value() const { return value_; }

  // `dividend` is not negative.
  GPULANE_HOST_DEVICE Int Quotient(Int dividend) const {
    return static_cast<Int>(HighHalf(static_cast<Bits>(dividend) * 2, inverse_) >> shift_);
  }

  // Takes the fastest-varying coordinate off `index`: gives the remainder and leaves the quotient.
  GPULANE_HOST_DEVICE Int Split(Int& index) const {
    const Int quotient = Quotient(index);
    const Int remainder = index - quotient * value_;
    index = quotient;
    return remainder;
  }

 private:
  using Bits = std::make_unsigned_t<Int>;
  static constexpr int kBits = 8 * sizeof(Int);

  // Of a product.
  GPULANE_HOST_DEVICE static uint32_t HighHalf(uint32_t a, uint32_t b) {
    return uint64_t{a} * b >> 32;
  }
  GPULANE_HOST_DEVICE static uint64_t HighHalf(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
    return __umul64hi(a, b);
#else
    return __uint128_t{a} * b >> 64;
#endif
  }

  Int value_;
  int shift_;
  Bits inverse_;
};

using Divisor = BasicDivisor<int64_t>;
// It takes a third of the instructions.
using ShortDivisor = BasicDivisor<int32_t>;

}  // namespace gpulane
