#include "client/formats/image/png_chunks.h"

#include <zlib.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "client/formats/image/exif.h"
#include "client/formats/image/pixels.h"

namespace gpulane::client {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMaxProfileBytes = 8 << 20;
constexpr double kCentimetersInAMeter = 100;

// Through zlib's compress() or uncompress(). Empty if that fails, or needs more than `room`.
std::string Coded(decltype(compress) code, std::string_view bytes, uLongf room) {
  std::string coded(room, '\0');
  const int outcome = code(reinterpret_cast<Bytef*>(coded.data()), &room,
                           reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return coded.substr(0, outcome == Z_OK ? room : 0);
}

}  // namespace

void ReadPngChunk(std::string_view name, std::string_view data, ImageInfo& info) {
  if (name == "eXIf") {
    ReadExif(absl::StripPrefix(data, "Exif\0\0"sv), info);
  } else if (name == "iCCP") {
    // Behind its name, a zero, and the method of compression.
    const std::string_view packed = absl::ClippedSubstr(data, data.find('\0') + 2);
    info.icc_profile = Coded(uncompress, packed, kMaxProfileBytes);
  } else if (name == "sCAL" || name == "pCAL" || name == "oFFs") {
    info.unkept.emplace_back("calibration");
  } else if (name != "pHYs") {
    info.png_chunks.emplace_back(name, data);
  } else if (data.size() == 9) {
    const bool metric = data[8] == 1;
    const double scale = metric ? kCentimetersInAMeter : 1;
    const Resolution given{FromBigEndian(data.substr(0, 4)) / scale,
                           FromBigEndian(data.substr(4, 4)) / scale,
                           metric ? Resolution::Unit::kCentimeter : Resolution::Unit::kNone};
    if (given.x > 0 && given.y > 0) info.resolution = given;
  }
}

std::vector<std::pair<std::string, std::string>> PngChunksFor(const ImageInfo& info) {
  std::vector<std::pair<std::string, std::string>> chunks = info.png_chunks;
  if (!info.icc_profile.empty()) {
    const std::string packed =
        Coded(compress, info.icc_profile, compressBound(info.icc_profile.size()));
    chunks.emplace_back("iCCP", std::string("ICC Profile\0\0"sv) + packed);
  }
  if (info.orientation != 1) chunks.emplace_back("eXIf", ExifFor(info.orientation));
  if (info.resolution) {
    const Resolution resolution = InUnit(*info.resolution, Resolution::Unit::kCentimeter);
    const bool metric = resolution.unit != Resolution::Unit::kNone;
    const auto field = [&](double pixels) {
      const double whole = std::round(pixels * (metric ? kCentimetersInAMeter : 1));
      return ToBigEndian(static_cast<uint32_t>(std::clamp(whole, 1.0, 0x1p31 - 1)), 4);
    };
    chunks.emplace_back("pHYs", field(resolution.x) + field(resolution.y) + (metric ? '\1' : '\0'));
  }
  return chunks;
}

}  // namespace gpulane::client
