// What ImageJ keeps in a TIFF: lines of key=value as its description, and two binary tags.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/formats/tiff/descriptions/tiff_source.h"

namespace gpulane::client {

// The tags with the lengths of the parts of its binary metadata, and with those parts.
inline constexpr uint32_t kImageJLengths = 50838;
inline constexpr uint32_t kImageJParts = 50839;

inline bool IsImageJ(std::string_view description) { return description.starts_with("ImageJ="); }

// How many pages the description tells of.
int64_t ImageJPages(std::string_view description);

// Their axes.
std::vector<StackAxis> ImageJAxes(std::string_view description);

bool ImageJIsCalibrated(std::string_view description);

// Whether it says how to display the values.
bool ImageJHasDisplay(const TiffMetadata& metadata);

// The description and the tags, as far as they hold for the changed image.
std::string ImageJAfter(const TiffChange& change, std::vector<std::string>& lost);
TiffTags ImageJTagsAfter(const TiffChange& change, std::vector<std::string>& lost);

}  // namespace gpulane::client
