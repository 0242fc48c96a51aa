#pragma once

#include <cstdint>
#include <type_traits>

#include "gpu/array/host_device.h"

namespace gpulane {

// How a windowed operation extends its input. The names are scipy.ndimage's.
enum class Boundary : uint8_t { kZero, kNearest, kReflect, kMirror, kWrap };

// Stands for a position whose value is 0.
inline constexpr int64_t kOutside = -1;

// The position in [0, length) that holds the value of `position`, however far outside it lies.
template <typename Int = int64_t>
GPULANE_HOST_DEVICE Int Extend(std::type_identity_t<Int> position, std::type_identity_t<Int> length,
                               Boundary boundary) {
  if (position >= 0 && position < length) return position;
  if (boundary == Boundary::kZero) return kOutside;
  if (boundary == Boundary::kNearest || length == 1) return position < 0 ? 0 : length - 1;
  const Int period = boundary == Boundary::kWrap      ? length
                     : boundary == Boundary::kReflect ? 2 * length
                                                      : 2 * length - 2;
  // A division is slow, and only a mask longer than the input needs one.
  Int phase = position >= -period && position < period ? position : position % period;
  if (phase < 0) phase += period;
  if (phase < length) return phase;
  return period - phase - (boundary == Boundary::kReflect ? 1 : 0);
}

}  // namespace gpulane
