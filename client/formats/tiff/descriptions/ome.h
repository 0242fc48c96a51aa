// The XML that an OME-TIFF has as its description.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/formats/tiff/descriptions/tiff_source.h"

namespace gpulane::client {

bool IsOme(std::string_view description);

// The axes of the file's `pages`, or none if they make no regular grid. Several images are the axis
// i. Warns if the file is only a part of what the XML describes.
std::vector<StackAxis> OmeAxes(std::string_view xml, int64_t pages, const Warn& warn);

bool OmeIsCalibrated(std::string_view xml);

// The XML for the changed image, which refers to no other file. Empty if there can be none.
std::string OmeAfter(const TiffChange& change, std::vector<std::string>& lost);

}  // namespace gpulane::client
