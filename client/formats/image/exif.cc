#include "client/formats/image/exif.h"

#include <tiff.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace gpulane::client {
namespace {

constexpr size_t kEntryBytes = 12;

}  // namespace

// Exif is a TIFF with no pixels, which libtiff will not open.
void ReadExif(std::string_view exif, ImageInfo& info) {
  if (!exif.starts_with("II") && !exif.starts_with("MM")) return;
  const auto number = [&](size_t offset, size_t size) {
    std::string bytes(absl::ClippedSubstr(exif, offset, size));
    if (exif[0] == 'I') std::ranges::reverse(bytes);
    return bytes.size() == size ? FromBigEndian(bytes) : 0;
  };
  const auto fraction = [&](size_t offset) {
    return static_cast<double>(number(offset, 4)) / std::max(number(offset + 4, 4), 1U);
  };
  Resolution resolution{.unit = Resolution::Unit::kInch};
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    const uint32_t tag = number(entry, 2);
    const uint32_t word = number(entry + 8, 2);
    if (tag == TIFFTAG_ORIENTATION && word >= 1 && word <= 8)
      info.orientation = static_cast<int>(word);
    if (tag == TIFFTAG_XRESOLUTION) resolution.x = fraction(number(entry + 8, 4));
    if (tag == TIFFTAG_YRESOLUTION) resolution.y = fraction(number(entry + 8, 4));
    if (tag == TIFFTAG_RESOLUTIONUNIT) resolution.unit = UnitFromTiff(word);
    if (tag == TIFFTAG_GPSIFD) info.unkept.emplace_back("GPS position");
  }
  if (!info.resolution && resolution.x > 0 && resolution.y > 0) info.resolution = resolution;
}

std::string ExifFor(int orientation) {
  const std::string header = "MM" + ToBigEndian(TIFF_VERSION_CLASSIC, 2) + ToBigEndian(8, 4);
  const std::string entry =
      absl::StrCat(ToBigEndian(TIFFTAG_ORIENTATION, 2), ToBigEndian(TIFF_SHORT, 2),
                   ToBigEndian(1, 4), ToBigEndian(orientation, 2), ToBigEndian(0, 2));
  // One directory of one entry, and no link to another.
  return absl::StrCat(header, ToBigEndian(1, 2), entry, ToBigEndian(0, 4));
}

uint32_t FromBigEndian(std::string_view bytes) {
  uint32_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

std::string ToBigEndian(uint32_t value, int bytes) {
  std::string text;
  for (int i = bytes - 1; i >= 0; --i) text += static_cast<char>(value >> 8 * i);
  return text;
}

}  // namespace gpulane::client
