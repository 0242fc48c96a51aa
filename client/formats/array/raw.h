// Elements in little-endian order, with no header.
#pragma once

#include <string>

#include "client/formats/dataset.h"

namespace gpulane::client {

struct RawFormat {
  Dtype dtype;
  int channels = 1;

  int64_t frame_bytes() const { return int64_t{channels} * SizeOf(dtype); }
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
absl::StatusOr<Dataset> ReadRaw(const std::string& path, Dtype dtype, Shape shape);

// `values` as `dtype`, in the way of ConvertTo(). If they are `sound`, that undoes AsSound().
absl::StatusOr<Array> ToRaw(const Array& values, Dtype dtype, bool sound, int64_t& clipped);

}  // namespace gpulane::client
