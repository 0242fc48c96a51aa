// The tags of GeoTIFF, GDAL, ImageJ and others, which libtiff only carries.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "client/formats/tiff/descriptions/imagej.h"
#include "client/formats/tiff/tiff_file.h"

namespace gpulane::client {

struct TagKind {
  uint32_t number;
  TIFFDataType type;
};

inline constexpr TagKind kGdalMetadata = {TIFFTAG_GDAL_METADATA, TIFF_ASCII};
inline constexpr TagKind kGdalNoData = {TIFFTAG_GDAL_NODATA, TIFF_ASCII};

inline constexpr auto kGeoTags = std::to_array<TagKind>({
    {33550, TIFF_DOUBLE},  // ModelPixelScale
    {TIFFTAG_MODELTIEPOINTTAG, TIFF_DOUBLE},
    {TIFFTAG_MODELTRANSFORMATIONTAG, TIFF_DOUBLE},
    {34735, TIFF_SHORT},   // GeoKeyDirectory
    {34736, TIFF_DOUBLE},  // GeoDoubleParams
    {34737, TIFF_ASCII},   // GeoAsciiParams
    {TIFFTAG_RPCCOEFFICIENT, TIFF_DOUBLE},
    kGdalMetadata,
    kGdalNoData,
});

inline constexpr auto kImageJTags =
    std::to_array<TagKind>({{kImageJLengths, TIFF_LONG}, {kImageJParts, TIFF_BYTE}});

// Those of `kinds` that the current page has, in the right type. Text has no zero at its end.
TiffTags ReadTags(const TiffFile& file, std::span<const TagKind> kinds);

// Sets those of `kinds` that are in `tags`. False if libtiff refuses one.
bool WriteTags(TIFF* tiff, std::span<const TagKind> kinds, const TiffTags& tags);

// How many values the current page has in a tag that libtiff does not know.
int64_t CountOfTag(const TiffFile& file, uint32_t number);

// The numbers of the current page's tags that are no part of the TIFF standard.
std::vector<uint32_t> PrivateTagsOf(const TiffFile& file);

}  // namespace gpulane::client
