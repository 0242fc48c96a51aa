// What a TIFF says of itself beyond its pixels, and what is left of that in an output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/formats/tiff/descriptions/tiff_source.h"

namespace gpulane::client {

class TiffFile;

// Whether the description is one of those that tell of all the file's pages.
bool DescribesAllPages(std::string_view description);

// Of the current page, but for how it is displayed. Adds the names of what it leaves out to
// `unkept`.
TiffMetadata ReadTiffMetadata(const TiffFile& file, std::vector<std::string>& unkept);

// The value that marks a missing sample of this type.
std::optional<double> NoDataOf(const TiffMetadata& metadata, Dtype dtype);

// Whether the values are measurements, which a palette or an inverted scale only displays.
bool HoldsMeasurements(const TiffMetadata& metadata);

// The axes of the pages of a file of this size. Warns if the description tells of more pages.
std::vector<StackAxis> StackOf(std::string_view description, const ImageSize& size,
                               const Warn& warn);

// What a TIFF of `pixels` can keep. Adds the names of the rest to `lost`.
TiffMetadata TiffMetadataFor(const Pixels& pixels, std::vector<std::string>& lost);

// The names of what only a TIFF can keep: what places and scales the values, and what displays
// them.
std::vector<std::string> MeasurementsOf(const TiffMetadata& metadata);
std::vector<std::string> DisplayOf(const TiffMetadata& metadata);

}  // namespace gpulane::client
