#include <algorithm>
#include <string>
#include <vector>

#include "base/byte_size.h"
#include "client/formats/image/exif.h"
#include "client/formats/loss.h"
#include "client/formats/tiff/tiff.h"
#include "client/formats/tiff/tiff_file.h"
#include "client/formats/tiff/tiff_metadata.h"
#include "client/formats/tiff/tiff_tags.h"

namespace gpulane::client {
namespace {

constexpr int64_t kStripBytes = 256 * kKiB;
// A classic TIFF ends at 4 GiB, and compression and directories may add to the pixels.
constexpr int64_t kMaxClassicBytes = 3 * kGiB;

int SampleFormatOf(Dtype dtype) {
  return Dispatch(dtype, []<typename T>() {
    return std::is_floating_point_v<T> ? SAMPLEFORMAT_IEEEFP
           : std::is_signed_v<T>       ? SAMPLEFORMAT_INT
                                       : SAMPLEFORMAT_UINT;
  });
}

int CompressionFor(const Pixels& pixels, const TiffMetadata& metadata) {
  if (pixels.info.tiff != nullptr && pixels.info.tiff->compressed) return COMPRESSION_ADOBE_DEFLATE;
  // Readers of a described, uncompressed stack expect no directories between its pages.
  return !metadata.description.empty() && pixels.size.pages > 1 ? COMPRESSION_PACKBITS
                                                                : COMPRESSION_NONE;
}

int PhotometricFor(const Pixels& pixels, const TiffMetadata& metadata) {
  if (pixels.info.color) return PHOTOMETRIC_RGB;
  if (metadata.white_is_zero) return PHOTOMETRIC_MINISWHITE;
  return metadata.palette.empty() ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_PALETTE;
}

void DescribePage(TIFF* tiff, const Pixels& pixels, const TiffMetadata& metadata,
                  int64_t strip_rows) {
  const auto& [array, size, info] = pixels;
  const auto set = [&](uint32_t tag, int64_t value) {
    TIFFSetField(tiff, tag, static_cast<uint32_t>(value));
  };
  set(TIFFTAG_IMAGELENGTH, size.rows);
  set(TIFFTAG_IMAGEWIDTH, size.columns);
  set(TIFFTAG_SAMPLESPERPIXEL, size.channels);
  set(TIFFTAG_BITSPERSAMPLE, int64_t{8} * SizeOf(array.dtype()));
  set(TIFFTAG_SAMPLEFORMAT, SampleFormatOf(array.dtype()));
  set(TIFFTAG_PHOTOMETRIC, PhotometricFor(pixels, metadata));
  set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  set(TIFFTAG_ROWSPERSTRIP, strip_rows);
  set(TIFFTAG_COMPRESSION, CompressionFor(pixels, metadata));
  if (const size_t colors = metadata.palette.size() / 3; colors > 0) {
    const uint16_t* reds = metadata.palette.data();
    TIFFSetField(tiff, TIFFTAG_COLORMAP, reds, reds + colors, reds + 2 * colors);
  }
  if (info.orientation != 1) set(TIFFTAG_ORIENTATION, info.orientation);

  const bool alpha = info.opacity != ImageInfo::Opacity::kNone;
  std::vector<uint16_t> extras(size.channels - (info.color ? 3 : 1) - (alpha ? 1 : 0),
                               EXTRASAMPLE_UNSPECIFIED);
  if (info.opacity == ImageInfo::Opacity::kStraight) extras.push_back(EXTRASAMPLE_UNASSALPHA);
  if (info.opacity == ImageInfo::Opacity::kPremultiplied) extras.push_back(EXTRASAMPLE_ASSOCALPHA);
  if (!extras.empty())
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
  if (info.resolution) {
    TIFFSetField(tiff, TIFFTAG_XRESOLUTION, info.resolution->x);
    TIFFSetField(tiff, TIFFTAG_YRESOLUTION, info.resolution->y);
    set(TIFFTAG_RESOLUTIONUNIT, TiffUnit(info.resolution->unit));
  }
  if (!info.icc_profile.empty()) {
    TIFFSetField(tiff, TIFFTAG_ICCPROFILE, static_cast<uint32_t>(info.icc_profile.size()),
                 info.icc_profile.data());
  }
}

bool WritePages(TIFF* tiff, const Pixels& pixels, const TiffMetadata& metadata) {
  const auto& [array, size, info] = pixels;
  const int64_t row_bytes = size.columns * size.channels * SizeOf(array.dtype());
  const int64_t strip_rows = std::clamp<int64_t>(kStripBytes / row_bytes, 1, size.rows);
  if (!metadata.description.empty())
    TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, metadata.description.c_str());
  if (!WriteTags(tiff, kImageJTags, metadata.imagej_tags)) return false;
  const char* from = array.bytes().data();
  // libtiff swaps bytes in place, and other outputs may share the array.
  std::vector<char> strip;
  for (int64_t page = 0; page < size.pages; ++page) {
    DescribePage(tiff, pixels, metadata, strip_rows);
    if (!WriteTags(tiff, kGeoTags, metadata.geo_tags)) return false;
    for (int64_t top = 0; top < size.rows; top += strip_rows) {
      const int64_t bytes = std::min(strip_rows, size.rows - top) * row_bytes;
      strip.assign(from, from + bytes);
      if (TIFFWriteEncodedStrip(tiff, top / strip_rows, strip.data(), bytes) != bytes) return false;
      from += bytes;
    }
    if (TIFFWriteDirectory(tiff) == 0) return false;
  }
  return true;
}

}  // namespace

absl::Status WriteTiff(const Pixels& pixels, OutputFile& file, const Warn& warn) {
  std::vector<std::string> lost = pixels.info.unkept;
  const TiffMetadata metadata = TiffMetadataFor(pixels, lost);
  WarnOfLoss(lost, warn);
  TiffFile tiff(file.descriptor(), std::ssize(pixels.array.bytes()) > kMaxClassicBytes,
                metadata.big_endian);
  if (tiff.get() != nullptr && WritePages(tiff.get(), pixels, metadata)) return absl::OkStatus();
  return absl::DataLossError("cannot write: " + tiff.TakeError());
}

}  // namespace gpulane::client
