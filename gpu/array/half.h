// Floats of 16 bits. They are only stored and compared, and all arithmetic is done in float.
#pragma once

#include <bit>
#include <cstdint>

#include "gpu/array/host_device.h"

namespace gpulane {

// IEEE 754's binary16.
struct Float16 {
  static constexpr uint16_t kInfinity = 0x7c00;

  // Ties go to the even one.
  GPULANE_HOST_DEVICE static Float16 Nearest(float value) {
#ifdef __CUDA_ARCH__
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return {bits};
#else
    return std::bit_cast<Float16>(static_cast<_Float16>(value));
#endif
  }

  GPULANE_HOST_DEVICE operator float() const {  // NOLINT(google-explicit-constructor): it is exact.
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    // The compiler's own conversion is a slow call on some processors, and never becomes a vector.
    constexpr int kLeastNormal = 0x400;
    const int magnitude = bits & 0x7fff;
    const auto subnormal = std::bit_cast<int>(static_cast<float>(magnitude) * 0x1p-24F);
    const int rebias = magnitude < kInfinity ? 127 - 15 : 255 - 31;
    const int quiet = magnitude > kInfinity ? 1 << 22 : 0;
    const int other = ((magnitude << 13) + (rebias << 23)) | quiet;
    return std::bit_cast<float>((magnitude < kLeastNormal ? subnormal : other) |
                                (bits >> 15 << 31));
#endif
  }

  uint16_t bits;
};

// The upper half of a float.
struct Bfloat16 {
  static constexpr uint16_t kInfinity = 0x7f80;

  // Ties go to the even one.
  GPULANE_HOST_DEVICE static Bfloat16 Nearest(float value) {
    constexpr uint16_t kQuiet = 0x40;
    const auto all = std::bit_cast<uint32_t>(value);
    const bool nan = (all & 0x7fffffff) > 0x7f800000;
    return {
        static_cast<uint16_t>(nan ? all >> 16 | kQuiet : (all + 0x7fff + (all >> 16 & 1)) >> 16)};
  }

  GPULANE_HOST_DEVICE operator float() const {  // NOLINT(google-explicit-constructor): it is exact.
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }

  uint16_t bits;
};

}  // namespace gpulane
