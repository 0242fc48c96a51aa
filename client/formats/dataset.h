#pragma once

#include <functional>
#include <memory>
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
  // The file's channels, and the speakers that they are for, as the bits of a WAV's channel mask.
  int channels = 0;
  std::optional<uint32_t> speakers;
  bool ambisonic = false;
  // What else the file says of itself, which no writer keeps, as a warning names it.
  std::vector<std::string> unkept;
};

struct Resolution {
  enum class Unit : uint8_t { kNone, kInch, kCentimeter };

  // Pixels in a unit, across and down. With no unit, only their ratio counts.
  double x = 0;
  double y = 0;
  Unit unit = Unit::kNone;

  bool operator==(const Resolution&) const = default;
};

// One of the axes that a TIFF's pages run over.
struct StackAxis {
  // A small letter, such as z, c or t, or '?' if the file gives none.
  char name = '?';
  int64_t length = 1;
  // Steps have sorted, picked or reversed along it.
  bool reordered = false;

  bool operator==(const StackAxis&) const = default;
};

struct TiffSource;

// What a filtered image should keep of its file.
struct ImageInfo {
  enum class Opacity : uint8_t { kNone, kStraight, kPremultiplied };
  // What steps have left of the file's rows and columns: each pixel's place, only its size, or
  // neither.
  enum class Grid : uint8_t { kSame, kMoved, kGone };

  // The type of the file's samples, and the one that the user has asked for in its place.
  Dtype stored = v1::DTYPE_UINT8;
  std::optional<Dtype> asked;
  int channels = 1;
  // Whether the file's first three channels are red, green and blue, and what its last one is.
  bool color = false;
  Opacity opacity = Opacity::kNone;

  // How many of the array's first axes run over pages.
  int page_axes = 0;
  // What the pages run over, slowest first. One axis of the array may merge several of these.
  std::vector<StackAxis> stack;
  Grid grid = Grid::kSame;
  // Whether the array's last channel is still the file's alpha.
  bool alpha = false;
  // The value that marks a missing sample in the file. The array has NaN there.
  std::optional<double> no_data;

  std::optional<Resolution> resolution;
  // As Exif numbers them: 1 is upright.
  int orientation = 1;
  std::string icc_profile;
  // Name and data of the chunks that give a PNG's colour space.
  std::vector<std::pair<std::string, std::string>> png_chunks;
  // Null unless the file is a TIFF.
  std::shared_ptr<const TiffSource> tiff;

  // For warnings, the names of what only a TIFF keeps: what places and scales the values, and what
  // displays them. Then the names of what no format keeps.
  std::vector<std::string> measurements;
  std::vector<std::string> display;
  std::vector<std::string> unkept;
};

struct TableInfo {
  // Empty if there is no header.
  std::vector<std::string> names;
};

// An array, with what its file said beyond the numbers. At most one of those is set, but a table
// that was given a rate is sound too.
struct Dataset {
  Array array;
  std::optional<AudioInfo> audio;
  std::optional<ImageInfo> image;
  std::optional<TableInfo> table;
  // If this is set, the elements are a stored array's, and `array` has only the type and the shape.
  std::string handle;
};

}  // namespace gpulane::client
