// The part of Exif that says how to show an image. The rest is not passed on: its thumbnail would
// still show what a filter has hidden.
#pragma once

#include <string>
#include <string_view>

#include "client/formats/dataset.h"

namespace gpulane::client {

// Sets the orientation, and the resolution unless that is known. Passes over what is malformed.
void ReadExif(std::string_view exif, ImageInfo& info);

std::string ExifFor(int orientation);

// Exif's and TIFF's number for the unit of a resolution, and the way back.
inline int TiffUnit(Resolution::Unit unit) { return static_cast<int>(unit) + 1; }
inline Resolution::Unit UnitFromTiff(uint32_t number) {
  return number == 2 || number == 3 ? static_cast<Resolution::Unit>(number - 1)
                                    : Resolution::Unit::kNone;
}

// The unsigned integer in `bytes`.
uint32_t FromBigEndian(std::string_view bytes);
std::string ToBigEndian(uint32_t value, int bytes);

}  // namespace gpulane::client
