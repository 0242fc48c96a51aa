#pragma once

#include <optional>

#include "client/array.h"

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

  double silence;
  double full;
};

}  // namespace gpulane::client
