// The chunks of a PNG that say how to show it, or what it measures.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/formats/dataset.h"

namespace gpulane::client {

// Their names, each with a zero behind it.
inline constexpr std::string_view kPngChunks{
    "pHYs\0eXIf\0gAMA\0cHRM\0sRGB\0iCCP\0sCAL\0pCAL\0oFFs\0", 45};

// Passes over one that is malformed.
void ReadPngChunk(std::string_view name, std::string_view data, ImageInfo& info);

// As name and data.
std::vector<std::pair<std::string, std::string>> PngChunksFor(const ImageInfo& info);

}  // namespace gpulane::client
