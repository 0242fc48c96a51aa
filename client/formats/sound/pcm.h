#pragma once

#include <optional>

#include "base/status_macros.h"
#include "client/formats/elements.h"

namespace gpulane::client {

// How integers stand for sound: a sample is (level - silence) / full.
struct Pcm {
  // Nothing for the types that are not PCM.
  static std::optional<Pcm> Of(Dtype dtype) {
    if (dtype == v1::DTYPE_UINT8) return Pcm{0x1p7, 0x1p7};
    if (dtype == v1::DTYPE_INT8) return Pcm{0, 0x1p7};
    if (dtype == v1::DTYPE_INT16) return Pcm{0, 0x1p15};
    if (dtype == v1::DTYPE_INT32) return Pcm{0, 0x1p31};
    return std::nullopt;
  }

  // The samples that `levels` stand for, in the least float type that holds them.
  absl::StatusOr<Array> ToFloats(const Array& levels) const {
    const bool singles = SizeOf(levels.dtype()) < 4;
    ASSIGN_OR_RETURN(Array samples, ConvertTo(levels, singles ? v1::DTYPE_FLOAT32 : v1::DTYPE_FLOAT64));
    const auto scale = [this, step = 1 / full]<typename T>(std::span<T> all) {
      for (T& level : all) level = static_cast<T>((level - silence) * step);
    };
    singles ? scale(samples.elements<float>()) : scale(samples.elements<double>());
    return samples;
  }

  double silence;
  double full;
};

}  // namespace gpulane::client
