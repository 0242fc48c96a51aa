#pragma once

#include <bit>
#include <cstdint>

#include "gpu/array/host_device.h"

namespace gpulane {

// Divides by a number that is fixed for a launch, with one multiplication. A GPU has no divider,
// and a 64-bit division there costs more than moving the element that it locates.
class Divisor {
 public:
  // `value` is at least 1.
  explicit Divisor(int64_t value = 1)
      : value_(value),
        shift_(std::bit_width(static_cast<uint64_t>(value - 1))),
        inverse_(static_cast<uint64_t>((__uint128_t{1} << (63 + shift_)) / value + 1)) {}

  GPULANE_HOST_DEVICE int64_t value() const { return value_; }

  // `dividend` is not negative.
  GPULANE_HOST_DEVICE int64_t Quotient(int64_t dividend) const {
    const uint64_t doubled = static_cast<uint64_t>(dividend) * 2;
#ifdef __CUDA_ARCH__
    return __umul64hi(doubled, inverse_) >> shift_;
#else
    return static_cast<int64_t>(__uint128_t{doubled} * inverse_ >> (64 + shift_));
#endif
  }

  // Takes the fastest-varying coordinate off `index`: gives the remainder and leaves the quotient.
  GPULANE_HOST_DEVICE int64_t Split(int64_t& index) const {
    const int64_t quotient = Quotient(index);
    const int64_t remainder = index - quotient * value_;
    index = quotient;
    return remainder;
  }

 private:
  int64_t value_;
  int shift_;
  uint64_t inverse_;
};

}  // namespace gpulane
