// Elements in little-endian order, with no header.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "client/formats/dataset.h"

namespace gpulane::client {

struct RawType {
  // Each by its name, such as "float32" or "complex-int16".
  static std::vector<std::pair<std::string, RawType>> All();

  int bytes() const { return SizeOf(dtype) * (pairs ? 2 : 1); }

  // The array of `shape` that these bytes stand for. It may share, and alter, them.
  absl::StatusOr<Array> Decode(const std::shared_ptr<char>& data, Shape shape) const;

  Dtype dtype;
  // Radio samples: two integers, I and Q, make a complex number. They are scaled as sound is.
  bool pairs = false;
};

struct RawFormat {
  RawType type;
  int channels = 1;

  int64_t frame_bytes() const { return int64_t{channels} * type.bytes(); }
  // Frames, or frames by channels.
  Shape ShapeOf(int64_t frames) const {
    return channels == 1 ? Shape{frames} : Shape{frames, channels};
  }

  // Refuses a size that is no whole number of frames.
  absl::Status CheckSize(int64_t bytes) const;
};

// "-" is standard input.
absl::StatusOr<Dataset> ReadRaw(const std::string& path, const RawFormat& format);

// The file has exactly this shape, in C order. One length may be -1, for whatever fits.
absl::StatusOr<Dataset> ReadRaw(const std::string& path, RawType type, Shape shape);

// `values`, or their parts if they are complex, in the type that the parts of `type` have. That is
// done in the way of ConvertTo(), and undoes the scaling of radio samples and of `sound`.
absl::StatusOr<Array> ToRaw(const Array& values, RawType type, bool sound, int64_t& clipped);

}  // namespace gpulane::client
