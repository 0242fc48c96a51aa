#include "client/formats/tiff/tiff_metadata.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "client/formats/tiff/descriptions/imagej.h"
#include "client/formats/tiff/descriptions/ome.h"
#include "client/formats/tiff/descriptions/shaped.h"
#include "client/formats/tiff/descriptions/xml_document.h"
#include "client/formats/tiff/tiff_tags.h"

namespace gpulane::client {
namespace {

// Those of the standard's own tags whose loss a warning names.
constexpr auto kUnkeptTags = std::to_array<std::pair<uint32_t, std::string_view>>({
    {TIFFTAG_XPOSITION, "position"},
    {TIFFTAG_YPOSITION, "position"},
    {TIFFTAG_ARTIST, "author"},
    {TIFFTAG_XMLPACKET, "XMP"},
});

bool HasTag(const TiffFile& file, uint32_t tag) {
  // Each of those gives a float, a pointer, or a count and a pointer.
  std::array<void*, 2> room = {};
  return TIFFGetField(file.get(), tag, &room[0], &room[1]) == 1;
}

bool PlacesPixels(const TiffTags::value_type& tag) {
  return tag.first != kGdalMetadata.number && tag.first != kGdalNoData.number;
}

// Statistics are of the values before any step, and items with a `sample` are about one channel.
std::string GdalMetadataAfter(std::string_view xml, const TiffChange& change,
                              std::vector<std::string>& lost) {
  pugi::xml_document document;
  ParseXml(xml, document);
  pugi::xml_node root = document.document_element();
  if (root.empty()) return std::string(xml);
  const bool same_bands = change.size.channels == change.source.size.channels;
  for (const pugi::xml_node item : Children(root, "Item")) {
    if (absl::StartsWith(item.attribute("name").value(), "STATISTICS_")) {
      root.remove_child(item);
    } else if (!same_bands && !item.attribute("sample").empty()) {
      root.remove_child(item);
      lost.emplace_back("scales, offsets and names of bands");
    }
  }
  return ToText(document);
}

TiffTags GeoTagsAfter(const TiffChange& change, std::vector<std::string>& lost) {
  TiffTags tags = change.source.metadata.geo_tags;
  if (change.grid != ImageInfo::Grid::kSame && std::erase_if(tags, PlacesPixels) > 0)
    lost.emplace_back("georeferencing");
  if (const auto found = tags.find(kGdalMetadata.number); found != tags.end())
    found->second = GdalMetadataAfter(found->second, change, lost);
  tags.erase(kGdalNoData.number);
  return tags;
}

std::string DescriptionAfter(const TiffChange& change, std::vector<std::string>& lost) {
  const std::string& description = change.source.metadata.description;
  if (IsImageJ(description)) return ImageJAfter(change, lost);
  if (IsShaped(description)) return ShapedAfter(change);
  if (IsOme(description)) return OmeAfter(change, lost);
  // Any other may tell of the shape and the type too.
  if (description.empty() || (change.KeepsAll() && change.dtype == change.source.dtype))
    return description;
  lost.emplace_back("description");
  return "";
}

// With an entry for each value of the type. Empty if there can be none.
std::vector<uint16_t> PaletteAfter(const TiffChange& change) {
  const std::vector<uint16_t>& palette = change.source.metadata.palette;
  const size_t had = palette.size() / 3;
  const size_t needs = change.dtype == v1::DTYPE_UINT8    ? 1 << 8
                       : change.dtype == v1::DTYPE_UINT16 ? 1 << 16
                                                          : 0;
  if (had == 0 || change.size.channels > 1) return {};
  std::vector<uint16_t> fitted(3 * needs);
  for (size_t i = 0; i < fitted.size(); ++i)
    fitted[i] = palette[i / needs * had + std::min(i % needs, had - 1)];
  return fitted;
}

double PagesIn(const std::vector<StackAxis>& stack) {
  double pages = 1;
  for (const StackAxis& axis : stack) pages *= static_cast<double>(axis.length);
  return pages;
}

// `stack` if it has this many pages, and otherwise one axis with no name.
std::vector<StackAxis> Fitted(const std::vector<StackAxis>& stack, int64_t pages) {
  if (PagesIn(stack) == static_cast<double>(pages)) return stack;
  return pages > 1 ? std::vector<StackAxis>{{.length = pages}} : std::vector<StackAxis>();
}

}  // namespace

bool DescribesAllPages(std::string_view description) {
  return IsImageJ(description) || IsShaped(description) || IsOme(description);
}

TiffMetadata ReadTiffMetadata(const TiffFile& file, std::vector<std::string>& unkept) {
  TiffMetadata metadata{.description = file.Field<const char*>(TIFFTAG_IMAGEDESCRIPTION, ""),
                        .geo_tags = ReadTags(file, kGeoTags),
                        .big_endian = TIFFIsBigEndian(file.get()) != 0};
  if (IsImageJ(metadata.description)) {
    metadata.imagej_tags = ReadTags(file, kImageJTags);
    // ImageJ gives 256 colours to an image of any depth, which libtiff neither reads nor writes.
    if (file.Warned("ColorMap")) unkept.emplace_back("colour table");
  }
  for (const uint32_t tag : PrivateTagsOf(file)) {
    if (metadata.geo_tags.contains(tag) || metadata.imagej_tags.contains(tag) ||
        tag == TIFFTAG_ICCPROFILE || tag == TIFFTAG_EXIFIFD) {
      continue;
    }
    unkept.push_back(tag == TIFFTAG_GPSIFD ? "GPS position" : absl::StrCat("TIFF tag ", tag));
  }
  for (const auto& [tag, name] : kUnkeptTags) {
    if (HasTag(file, tag)) unkept.emplace_back(name);
  }
  return metadata;
}

std::optional<double> NoDataOf(const TiffMetadata& metadata, Dtype dtype) {
  const TiffTags& tags = metadata.geo_tags;
  double value = 0;
  if (!tags.contains(kGdalNoData.number) || !absl::SimpleAtod(tags.at(kGdalNoData.number), &value))
    return std::nullopt;
  // Programs write float32's limit with too few digits.
  constexpr double kLimit = std::numeric_limits<float>::max();
  const bool limit = dtype == v1::DTYPE_FLOAT32 && std::abs(std::abs(value) / kLimit - 1) < 1e-5;
  return limit ? std::copysign(kLimit, value) : value;
}

bool HoldsMeasurements(const TiffMetadata& metadata) {
  return IsImageJ(metadata.description) || IsOme(metadata.description) ||
         !metadata.geo_tags.empty();
}

std::vector<StackAxis> StackOf(std::string_view description, const ImageSize& size,
                               const Warn& warn) {
  std::vector<StackAxis> stack;
  if (IsImageJ(description)) {
    stack = ImageJAxes(description);
  } else if (IsShaped(description)) {
    stack = ShapedAxes(description, size.rows * size.columns * size.channels);
    // tifffile stores a stack of 3 or 4 planes so, unless it is told that they are grey.
    if (size.channels > 1 && !ShapedEndsWith(description, size.channels)) {
      warn(absl::StrCat("it stores ", size.channels, " planes as the channels of one image, so ",
                        "they are the last axis here; --axis c runs over them"));
    }
  } else if (IsOme(description)) {
    stack = OmeAxes(description, size.pages, warn);
  }
  if (PagesIn(stack) > static_cast<double>(size.pages)) {
    warn(absl::StrCat("it holds only ", size.pages, " of the ", PagesIn(stack),
                      " pages that its description tells of"));
  }
  return Fitted(stack, size.pages);
}

TiffMetadata TiffMetadataFor(const Pixels& pixels, std::vector<std::string>& lost) {
  const auto& [array, size, info] = pixels;
  if (info.tiff == nullptr) return {};
  const TiffMetadata& source = info.tiff->metadata;
  const TiffChange change{*info.tiff, array.dtype(), size, Fitted(info.stack, size.pages),
                          info.grid};
  TiffMetadata kept{.description = DescriptionAfter(change, lost),
                    .geo_tags = GeoTagsAfter(change, lost),
                    .imagej_tags = ImageJTagsAfter(change, lost),
                    .white_is_zero = source.white_is_zero && size.channels == 1,
                    .palette = PaletteAfter(change)};
  kept.big_endian = source.big_endian && !kept.imagej_tags.empty();
  if (info.no_data) kept.geo_tags[kGdalNoData.number] = absl::StrFormat("%.17g", *info.no_data);
  if (kept.white_is_zero != source.white_is_zero) lost.emplace_back("inverted display");
  if (kept.palette.empty() != source.palette.empty()) lost.emplace_back("colour table");
  return kept;
}

std::vector<std::string> MeasurementsOf(const TiffMetadata& metadata) {
  std::vector<std::string> names;
  const std::string& description = metadata.description;
  const TiffTags& tags = metadata.geo_tags;
  if (std::ranges::any_of(tags, PlacesPixels)) names.emplace_back("georeferencing");
  const auto gdal = tags.find(kGdalMetadata.number);
  if ((IsImageJ(description) && ImageJIsCalibrated(description)) ||
      (IsOme(description) && OmeIsCalibrated(description)) ||
      (gdal != tags.end() && absl::StrContains(gdal->second, R"(role="scale")"))) {
    names.emplace_back("calibration");
  }
  return names;
}

std::vector<std::string> DisplayOf(const TiffMetadata& metadata) {
  std::vector<std::string> names;
  if (metadata.white_is_zero) names.emplace_back("inverted display");
  if (!metadata.palette.empty()) names.emplace_back("colour table");
  if (IsImageJ(metadata.description) && ImageJHasDisplay(metadata))
    names.emplace_back("display settings from ImageJ");
  return names;
}

}  // namespace gpulane::client
