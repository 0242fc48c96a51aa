// The description that tifffile writes: JSON that begins with the array's shape.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/formats/tiff/descriptions/tiff_source.h"

namespace gpulane::client {

inline bool IsShaped(std::string_view description) {
  return description.starts_with(R"({"shape": [)");
}

// Whether it says that only the first page has a directory.
bool ShapedIsTruncated(std::string_view description);

// Whether its shape ends with a pixel's channels, as the image is read.
bool ShapedEndsWith(std::string_view description, int64_t channels);

// The axes before those of a page of `page_samples`. None if the shape does not end in such pages.
std::vector<StackAxis> ShapedAxes(std::string_view description, int64_t page_samples);

// For the changed image. Empty if it would say nothing that the pages do not.
std::string ShapedAfter(const TiffChange& change);

}  // namespace gpulane::client
