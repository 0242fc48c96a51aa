// What a TIFF said of itself, and how an image that is written differs from it.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "client/formats/image/pixels.h"

namespace gpulane::client {

// The values of each tag, by its number, in this machine's byte order.
using TiffTags = std::map<uint32_t, std::string>;

// What is written beside a TIFF's pixels.
struct TiffMetadata {
  std::string description;
  // GeoTIFF's and GDAL's, which every page has, and ImageJ's, which the first has.
  TiffTags geo_tags;
  TiffTags imagej_tags;
  // ImageJ's tags hold numbers in the file's byte order.
  bool big_endian = false;
  // How the stored values are displayed. A palette is all its reds, then greens, then blues.
  bool white_is_zero = false;
  std::vector<uint16_t> palette;
};

struct TiffSource {
  TiffMetadata metadata;
  bool compressed = false;
  Dtype dtype = v1::DTYPE_UINT8;
  // Of all the file's pages, even if --page picked one.
  ImageSize size;
  std::vector<StackAxis> stack;
  // The first page that was read, from 0.
  int64_t first_page = 0;
};

struct TiffChange {
  const TiffSource& source;
  // Of what is written.
  Dtype dtype;
  ImageSize size;
  std::vector<StackAxis> stack;
  ImageInfo::Grid grid;

  // An axis that is absent has the length 1.
  static StackAxis Find(const std::vector<StackAxis>& axes, char name) {
    const auto found = std::ranges::find(axes, name, &StackAxis::name);
    return found != axes.end() ? *found : StackAxis{name};
  }

  int64_t Length(char name) const { return Find(stack, name).length; }

  bool KeepsPages() const { return stack == source.stack && size.channels == source.size.channels; }

  bool KeepsAll() const {
    return KeepsPages() && size.rows == source.size.rows && size.columns == source.size.columns;
  }

  bool KeepsChannels() const {
    return Find(stack, 'c') == Find(source.stack, 'c') && size.channels == source.size.channels;
  }

  // Whether neighbours along this axis are still as far apart as they were.
  bool KeepsSpacing(char name) const {
    const StackAxis axis = Find(stack, name);
    return KeepsPages() || (Length('?') == 1 &&
                            (!axis.reordered || axis.length == Find(source.stack, name).length));
  }
};

}  // namespace gpulane::client
