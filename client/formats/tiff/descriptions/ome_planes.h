// Which of the planes that OME's XML describes a file holds, and on which pages.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/dataset.h"
#include "client/formats/tiff/descriptions/xml_document.h"

namespace gpulane::client {

// A plane's position along each of these axes. The last runs over the images.
inline constexpr std::string_view kOmeAxes = "ZCTI";
inline constexpr size_t kImageAxis = 3;
using PlanePlace = std::array<int64_t, 4>;

struct OmePlanes {
  bool partial() const {
    return !other_file.empty() || described > static_cast<double>(places.size());
  }

  // For each page.
  std::vector<std::optional<PlanePlace>> places;
  // How many there are in all files, and the name of another of those.
  double described = 0;
  std::string other_file;
};

// `ome` is the root element.
OmePlanes PlanesOf(pugi::xml_node ome, int64_t pages);

// The axes of the pages, or none if they make no regular grid.
std::vector<StackAxis> GridOf(const OmePlanes& planes);

}  // namespace gpulane::client
