#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/array.h"

namespace gpulane::client {

// Tells the user something that does not stop the work.
using Warn = std::function<void(const std::string&)>;

struct AudioInfo {
  int sample_rate = 0;
  // libsndfile's container and encoding.
  int format = 0;
};

struct Resolution {
  enum class Unit : uint8_t { kNone, kInch, kCentimeter };

  // Pixels in a unit, across and down. With no unit, only their ratio counts.
  double x = 0;
  double y = 0;
  Unit unit = Unit::kNone;
};

// What a filtered image should keep of its file.
struct ImageInfo {
  enum class Opacity : uint8_t { kNone, kStraight, kPremultiplied };

  // The type of the file's samples, and the one that the user has asked for in its place.
  Dtype stored = v1::DTYPE_UINT8;
  std::optional<Dtype> asked;
  int channels = 1;
  // Whether the file's first three channels are red, green and blue, and what its last one is.
  bool color = false;
  Opacity opacity = Opacity::kNone;

  // Whether the array's first axis runs over pages, and its last channel is still the file's alpha.
  bool pages = false;
  bool alpha = false;

  std::optional<Resolution> resolution;
  // As Exif numbers them: 1 is upright.
  int orientation = 1;
  std::string icc_profile;
  // Name and data of the chunks that give a PNG's colour space.
  std::vector<std::pair<std::string, std::string>> png_chunks;
  bool tiff_compressed = false;
  // ImageJ and OME keep axes and units here, which hold only for an array of the same shape.
  std::string tiff_description;
  Shape described_shape;
};

struct TableInfo {
  // Empty if there is no header.
  std::vector<std::string> names;
};

// An array, with what its file said beyond the numbers. At most one of those is set.
struct Dataset {
  Array array;
  std::optional<AudioInfo> audio;
  std::optional<ImageInfo> image;
  std::optional<TableInfo> table;
  // If this is set, the elements are a stored array's, and `array` has only the type and the shape.
  std::string handle;
};

}  // namespace gpulane::client
