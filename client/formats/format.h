#pragma once

#include <cstdint>

namespace gpulane::client {

enum class Format : uint8_t { kNpy, kRaw, kText, kWav, kAiff, kFlac, kPng, kJpeg, kTiff };

inline bool IsSound(Format format) {
  return format == Format::kWav || format == Format::kAiff || format == Format::kFlac;
}

inline bool IsImage(Format format) {
  return format == Format::kPng || format == Format::kJpeg || format == Format::kTiff;
}

}  // namespace gpulane::client
