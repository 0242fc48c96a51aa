// Finding the pages of a TIFF, with those that have no directory of their own.
#pragma once

#include <vector>

#include "client/formats/dataset.h"
#include "client/formats/read_options.h"
#include "client/formats/tiff/tiff_file.h"

namespace gpulane::client {

struct PagePlace {
  // The offset of the directory that describes it.
  uint64_t directory = 0;
  // How many pages lie between the start of that directory's pixels and its own.
  int64_t behind = 0;
};

// A thumbnail or a mask counts only if there is nothing else.
absl::StatusOr<std::vector<PagePlace>> FindPages(TiffFile& file, const ReadOptions& options,
                                                 const Warn& warn);

// Makes that directory the current one.
absl::Status TurnTo(TiffFile& file, uint64_t directory);

}  // namespace gpulane::client
