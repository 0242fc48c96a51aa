#include "client/formats/image/jpeg.h"

#include <turbojpeg.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/formats/image/exif.h"

namespace gpulane::client {
namespace {

using namespace std::string_view_literals;

using Codec = std::unique_ptr<void, decltype([](tjhandle codec) { tj3Destroy(codec); })>;
using Buffer = std::unique_ptr<unsigned char, decltype([](unsigned char* own) { tj3Free(own); })>;

constexpr std::string_view kExifMarker = "\xFF\xE1";
constexpr std::string_view kStartOfScan = "\xFF\xDA";
constexpr std::string_view kEndOfImage = "\xFF\xD9";
constexpr std::string_view kExifName = "Exif\0\0"sv;

constexpr int kQuality = 95;
// Real files have about ten, and each costs a pass over the image.
constexpr int kMaxScans = 500;
// Huffman's codes take at least a bit for each block of 8 x 8.
constexpr int64_t kMaxPixelsInAByte = int64_t{8} * 64;

// Takes the segment that `rest` starts with off it, and gives that without its marker and length.
std::string_view TakeSegment(std::string_view& rest) {
  const size_t length = std::max<size_t>(FromBigEndian(absl::ClippedSubstr(rest, 2, 2)), 2);
  const std::string_view segment = absl::ClippedSubstr(rest, 4, length - 2);
  rest = absl::ClippedSubstr(rest, 2 + length);
  return segment;
}

// Goes on to the next marker that begins a segment. As libjpeg does, it passes over fill bytes,
// stray ones, and markers that stand alone.
bool FindSegment(std::string_view& rest) {
  for (; rest.size() >= 2; rest.remove_prefix(1)) {
    const auto code = static_cast<uint8_t>(rest[1]);
    if (rest[0] == '\xFF' && code > 1 && code < 0xFF && (code < 0xD0 || code > 0xD8)) return true;
  }
  return false;
}

// Reads the Exif before the first scan, and gives the file from there on.
std::string_view ReadSegments(std::string_view bytes, ImageInfo& info) {
  std::string_view rest = absl::ClippedSubstr(bytes, 2);
  while (FindSegment(rest) && !rest.starts_with(kStartOfScan)) {
    const bool exif = rest.starts_with(kExifMarker);
    std::string_view segment = TakeSegment(rest);
    if (exif && absl::ConsumePrefix(&segment, kExifName)) ReadExif(segment, info);
  }
  return rest;
}

void ReadAppearance(tjhandle codec, ImageInfo& info) {
  const Resolution given{static_cast<double>(tj3Get(codec, TJPARAM_XDENSITY)),
                         static_cast<double>(tj3Get(codec, TJPARAM_YDENSITY)),
                         UnitFromTiff(tj3Get(codec, TJPARAM_DENSITYUNITS) + 1)};
  if (given.x > 0 && given.y > 0 && (given.unit != Resolution::Unit::kNone || given.x != given.y))
    info.resolution = given;
  unsigned char* profile = nullptr;
  size_t size = 0;
  if (tj3GetICCProfile(codec, &profile, &size) == 0)
    info.icc_profile.assign(reinterpret_cast<char*>(Buffer(profile).get()), size);
}

bool Decode(tjhandle codec, std::string_view bytes, const Array& pixels, bool color) {
  const auto* from = reinterpret_cast<const unsigned char*>(bytes.data());
  void* to = pixels.bytes().data();
  const int layout = color ? TJPF_RGB : TJPF_GRAY;
  const int bits = tj3Get(codec, TJPARAM_PRECISION);
  const size_t size = bytes.size();
  if (bits > 12)
    return tj3Decompress16(codec, from, size, static_cast<uint16_t*>(to), 0, layout) == 0;
  if (bits > 8)
    return tj3Decompress12(codec, from, size, static_cast<int16_t*>(to), 0, layout) == 0;
  return tj3Decompress8(codec, from, size, static_cast<uint8_t*>(to), 0, layout) == 0;
}

void SetResolution(tjhandle codec, Resolution resolution) {
  // The file has only whole numbers, and there are more pixels to the inch.
  if (resolution.x != std::round(resolution.x))
    resolution = InUnit(resolution, Resolution::Unit::kInch);
  const auto whole = [](double pixels) {
    return static_cast<int>(std::clamp(std::round(pixels), 1.0, 65535.0));
  };
  tj3Set(codec, TJPARAM_DENSITYUNITS, TiffUnit(resolution.unit) - 1);
  tj3Set(codec, TJPARAM_XDENSITY, whole(resolution.x));
  tj3Set(codec, TJPARAM_YDENSITY, whole(resolution.y));
}

}  // namespace

absl::StatusOr<Dataset> ReadJpeg(std::string_view bytes, const ReadOptions& options,
                                 const Warn& warn) {
  const Codec owner(tj3Init(TJINIT_DECOMPRESS));
  tjhandle codec = owner.get();
  if (codec == nullptr) return absl::ResourceExhaustedError("cannot start libjpeg");
  const auto unreadable = [](std::string_view why) {
    return InvalidArgument("cannot read it as a JPEG: ", why);
  };
  ImageInfo info;
  // The decoder would fill what is missing with grey.
  if (!absl::StrContains(ReadSegments(bytes, info), kEndOfImage))
    return unreadable("the file is cut short");
  tj3Set(codec, TJPARAM_SCANLIMIT, kMaxScans);
  tj3Set(codec, TJPARAM_SAVEMARKERS, 4);  // Only the ICC profile.
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  if (tj3DecompressHeader(codec, data, bytes.size()) != 0 && tj3GetErrorCode(codec) == TJERR_FATAL)
    return unreadable(tj3GetErrorStr(codec));

  const int space = tj3Get(codec, TJPARAM_COLORSPACE);
  if (space == TJCS_CMYK || space == TJCS_YCCK)
    return InvalidArgument("this JPEG is in CMYK; save it as RGB or grey");
  info.color = space != TJCS_GRAY;
  info.channels = info.color ? 3 : 1;
  info.stored = tj3Get(codec, TJPARAM_PRECISION) > 8 ? v1::DTYPE_UINT16 : v1::DTYPE_UINT8;
  const ImageSize size{.rows = tj3Get(codec, TJPARAM_JPEGHEIGHT),
                       .columns = tj3Get(codec, TJPARAM_JPEGWIDTH),
                       .channels = info.channels};
  if (size.rows < 1 || size.columns < 1) return InvalidArgument("this JPEG has no image");
  if (tj3Get(codec, TJPARAM_ARITHMETIC) == 0 &&
      size.rows * size.columns > std::ssize(bytes) * kMaxPixelsInAByte) {
    return InvalidArgument("its header promises more pixels than the file can hold");
  }
  ASSIGN_OR_RETURN(const int64_t unpacked, BytesFor(info.stored, size.ToShape()));
  RETURN_IF_ERROR(options.CheckSize(unpacked));
  ReadAppearance(codec, info);

  ASSIGN_OR_RETURN(const Array pixels, Array::Allocate(info.stored, size.ToShape()));
  tj3Set(codec, TJPARAM_STOPONWARNING, 1);
  if (!Decode(codec, bytes, pixels, info.color)) {
    // Some cameras pad their segments or mislabel their files. Other warnings mean lost pixels.
    const std::string said = tj3GetErrorStr(codec);
    const auto says = [&](std::string_view words) { return absl::StrContains(said, words); };
    if (!says("extraneous bytes") && !says("JFIF") && !says("Invalid SOS")) return unreadable(said);
    tj3Set(codec, TJPARAM_STOPONWARNING, 0);
    if (!Decode(codec, bytes, pixels, info.color) && tj3GetErrorCode(codec) == TJERR_FATAL)
      return unreadable(tj3GetErrorStr(codec));
    warn("it may be damaged: " + said);
  }
  return Dataset{.array = pixels, .image = info};
}

absl::Status WriteJpeg(const Pixels& pixels, OutputFile& file) {
  const Codec owner(tj3Init(TJINIT_COMPRESS));
  tjhandle codec = owner.get();
  if (codec == nullptr) return absl::ResourceExhaustedError("cannot start libjpeg");
  const bool color = pixels.size.channels > 1;
  tj3Set(codec, TJPARAM_QUALITY, kQuality);
  tj3Set(codec, TJPARAM_SUBSAMP, color ? TJSAMP_444 : TJSAMP_GRAY);
  tj3Set(codec, TJPARAM_OPTIMIZE, 1);
  if (pixels.info.resolution) SetResolution(codec, *pixels.info.resolution);
  std::string profile = pixels.info.icc_profile;
  if (!profile.empty())
    tj3SetICCProfile(codec, reinterpret_cast<unsigned char*>(profile.data()), profile.size());

  unsigned char* made = nullptr;
  size_t size = 0;
  const int outcome = tj3Compress8(
      codec, pixels.array.elements<uint8_t>().data(), static_cast<int>(pixels.size.columns), 0,
      static_cast<int>(pixels.size.rows), color ? TJPF_RGB : TJPF_GRAY, &made, &size);
  const Buffer buffer(made);
  if (outcome != 0)
    return absl::InternalError(absl::StrCat("cannot write it as a JPEG: ", tj3GetErrorStr(codec)));

  // Exif goes behind the JFIF segment.
  const std::string_view encoded(reinterpret_cast<char*>(made), size);
  std::string_view rest = encoded.substr(2);
  TakeSegment(rest);
  std::string head(encoded.substr(0, size - rest.size()));
  if (pixels.info.orientation != 1) {
    const std::string exif = absl::StrCat(kExifName, ExifFor(pixels.info.orientation));
    absl::StrAppend(&head, kExifMarker, ToBigEndian(exif.size() + 2, 2), exif);
  }
  RETURN_IF_ERROR(file.Write(head));
  return file.Write(rest);
}

}  // namespace gpulane::client
