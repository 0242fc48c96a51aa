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

struct ImageInfo {
  // 8 or 16.
  int depth = 8;
  // Whether the last channel is alpha.
  bool alpha = false;
  int channels = 1;
  // PNG chunks to pass on untouched, as name and data: resolution, colour space, orientation.
  std::vector<std::pair<std::string, std::string>> chunks;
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
