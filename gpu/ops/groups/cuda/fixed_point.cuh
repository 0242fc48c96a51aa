// Sums of floats that no order can change. Each float is cut into digits of one fixed-point format,
// and those add up as integers, exactly.
#pragma once

#include <optional>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/contract.h"

namespace gpulane {

// A finite number as mantissa * 2^exponent, without its sign.
struct Magnitude {
  __device__ explicit Magnitude(double value) {
    constexpr uint64_t kLeadingOne = uint64_t{1} << 52;
    const auto bits = std::bit_cast<uint64_t>(value);
    const int field = bits >> 52 & 0x7ff;
    mantissa = bits % kLeadingOne + (field != 0 ? kLeadingOne : 0);
    exponent = max(field, 1) - 1075;
  }

  uint64_t mantissa;
  int exponent;
};

// A sum has a word of 64 bits for each digit, the most significant first. If some values are not
// finite, one more word counts those.
struct FixedPoint {
  static constexpr int kMaxDigits = 4;
  // Infinities of each sign are counted in half a word.
  static constexpr int64_t kMaxTerms = (int64_t{1} << 32) - 1;

  // The format in which all these values are exact, if there is one. It may wait for the stream,
  // and use 16 bytes of `scratch`.
  static absl::StatusOr<std::optional<FixedPoint>> Of(const CudaContext& cuda, const View& values,
                                                      void* scratch);

  __host__ __device__ int words() const { return digits + (non_finite ? 1 : 0); }

  // What a value adds to one of the words.
  __device__ uint64_t Term(double value, int word) const {
    if (!isfinite(value))
      return word < digits ? 0 : (value < 0 ? 0 : kPositive) + (value > 0 ? 0 : kNegative);
    const Magnitude size(value);
    const int shift = size.exponent - UnitOf(word);
    if (word == digits || abs(shift) >= 64) return 0;
    const uint64_t digit = (shift >= 0 ? size.mantissa << shift : size.mantissa >> -shift) &
                           ((uint64_t{1} << digit_bits) - 1);
    return value < 0 ? -digit : digit;
  }

  // word(i) gives the i-th word of a sum.
  template <typename Words>
  __device__ double Value(Words word) const {
    if (const uint64_t infinities = non_finite ? word(digits) : 0; infinities != 0)
      return infinities < kNegative ? HUGE_VAL : infinities % kNegative == 0 ? -HUGE_VAL : NAN;
    double sum = 0;
    for (int i = digits - 1; i >= 0; --i)
      sum += scalbn(static_cast<double>(static_cast<int64_t>(word(i))), UnitOf(i));
    return sum;
  }

  // A NaN counts as an infinity of both signs.
  static constexpr uint64_t kPositive = 1;
  static constexpr uint64_t kNegative = uint64_t{1} << 32;

  // The power of two that a digit counts.
  __device__ int UnitOf(int digit) const { return top - (digit + 1) * digit_bits; }

  // Every finite value is less than 2^top in size.
  int top;
  // The rest of a word has room for the sign and the carries of all values.
  int digit_bits;
  int digits;
  bool non_finite;
};

}  // namespace gpulane
