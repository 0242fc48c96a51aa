#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "base/status_macros.h"
#include "client/formats/image/exif.h"
#include "client/formats/image/no_data.h"
#include "client/formats/tiff/tiff.h"
#include "client/formats/tiff/tiff_directories.h"
#include "client/formats/tiff/tiff_metadata.h"
#include "client/formats/tiff/tiff_page.h"
#include "client/formats/tiff/tiff_tags.h"

namespace gpulane::client {
namespace {

ImageInfo InfoOf(const TiffFile& file, const TiffPage& page) {
  const int channels = static_cast<int>(page.size().channels);
  ImageInfo info{.stored = page.dtype(), .channels = channels, .color = page.color()};
  uint16_t extras = 0;
  const uint16_t* kinds = nullptr;
  if (TIFFGetField(file.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds) == 1 && extras > 0 &&
      channels > (info.color ? 3 : 1)) {
    if (kinds[extras - 1] == EXTRASAMPLE_UNASSALPHA) info.opacity = ImageInfo::Opacity::kStraight;
    if (kinds[extras - 1] == EXTRASAMPLE_ASSOCALPHA)
      info.opacity = ImageInfo::Opacity::kPremultiplied;
  }
  info.alpha = info.opacity != ImageInfo::Opacity::kNone;

  const Resolution given{file.Field<float>(TIFFTAG_XRESOLUTION),
                         file.Field<float>(TIFFTAG_YRESOLUTION),
                         UnitFromTiff(file.Field<uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH))};
  if (given.x > 0 && given.y > 0 && std::isfinite(given.x + given.y)) info.resolution = given;
  info.orientation = file.Field<uint16_t>(TIFFTAG_ORIENTATION, 1);
  uint32_t size = 0;
  const char* profile = nullptr;
  if (TIFFGetField(file.get(), TIFFTAG_ICCPROFILE, &size, &profile) == 1)
    info.icc_profile.assign(profile, size);
  return info;
}

// Makes sure that all pages are like the first, which `info` and `source` tell of.
absl::StatusOr<std::vector<TiffPage>> DescribePages(TiffFile& file,
                                                    std::span<const PagePlace> places,
                                                    const ReadOptions& options,
                                                    const TiffSource& source, ImageInfo& info) {
  const bool as_stored = HoldsMeasurements(source.metadata);
  std::vector<TiffPage> pages;
  for (const PagePlace& place : places) {
    if (place.behind > 0 && !pages.empty()) {
      pages.push_back(pages.back());
      continue;
    }
    RETURN_IF_ERROR(TurnTo(file, place.directory));
    ASSIGN_OR_RETURN(const TiffPage page, TiffPage::Describe(file, options, as_stored));
    pages.push_back(page);
    if (page.ToString() != pages[0].ToString()) {
      return InvalidArgument("page ", pages.size(), " is ", page.ToString(), " but page 1 is ",
                             pages[0].ToString(), "; pick one with --page");
    }
    if (const TiffTags own = ReadTags(file, kGeoTags);
        !own.empty() && own != source.metadata.geo_tags)
      info.unkept.emplace_back("georeferencing of pages after the first");
    if (const auto own = InfoOf(file, page).resolution; own && own != info.resolution)
      info.unkept.emplace_back("resolution of pages after the first");
  }
  return pages;
}

// All but the pixels. `first` is the file's first page, and `picked` the first that is read.
absl::Status ReadInfo(TiffFile& file, const PagePlace& first, const PagePlace& picked,
                      const ReadOptions& options, TiffSource& source, ImageInfo& info) {
  RETURN_IF_ERROR(TurnTo(file, first.directory));
  const bool shared = DescribesAllPages(file.Field<const char*>(TIFFTAG_IMAGEDESCRIPTION, ""));
  if (!shared) RETURN_IF_ERROR(TurnTo(file, picked.directory));
  std::vector<std::string> unkept;
  source.metadata = ReadTiffMetadata(file, unkept);

  RETURN_IF_ERROR(TurnTo(file, picked.directory));
  if (TiffTags own = ReadTags(file, kGeoTags); !own.empty())
    source.metadata.geo_tags = std::move(own);
  ASSIGN_OR_RETURN(const TiffPage page,
                   TiffPage::Describe(file, options, HoldsMeasurements(source.metadata)));
  page.ReadDisplay(file, source.metadata);
  source.compressed = file.Field<uint16_t>(TIFFTAG_COMPRESSION) > COMPRESSION_NONE;
  source.dtype = page.dtype();
  source.size = page.size();
  info = InfoOf(file, page);
  info.no_data = NoDataOf(source.metadata, page.dtype());
  info.measurements = MeasurementsOf(source.metadata);
  info.display = DisplayOf(source.metadata);
  info.unkept = std::move(unkept);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Dataset> ReadTiff(std::string_view bytes, const ReadOptions& options,
                                 const Warn& warn) {
  TiffFile file(bytes);
  if (file.get() == nullptr)
    return UnreadableTiff("it is cut short or damaged (" + file.TakeError() + ")");
  ASSIGN_OR_RETURN(const std::vector<PagePlace> all, FindPages(file, options, warn));
  const auto source = std::make_shared<TiffSource>();
  source->first_page = options.page.value_or(1) - 1;
  if (source->first_page >= std::ssize(all))
    return InvalidArgument("--page is ", source->first_page + 1, ", but its last is ", all.size());
  const auto places = std::span(all).subspan(source->first_page, options.page ? 1 : all.size());

  ImageInfo info;
  RETURN_IF_ERROR(ReadInfo(file, all[0], places[0], options, *source, info));
  ASSIGN_OR_RETURN(const std::vector<TiffPage> pages,
                   DescribePages(file, places, options, *source, info));
  ImageSize size = source->size;
  size.pages = std::ssize(pages);
  ASSIGN_OR_RETURN(const int64_t unpacked, BytesFor(info.stored, size.ToShape()));
  if (unpacked > std::ssize(bytes)) RETURN_IF_ERROR(options.CheckSize(unpacked));

  source->size.pages = std::ssize(all);
  // Whoever picks one page misses no others.
  source->stack = StackOf(source->metadata.description, source->size,
                          options.page ? Warn([](const std::string&) {}) : warn);
  if (size.pages > 1) {
    info.page_axes = 1;
    info.stack = source->stack;
  }
  info.tiff = source;

  ASSIGN_OR_RETURN(const Array pixels, Array::Allocate(info.stored, size.ToShape()));
  const int64_t page_bytes = unpacked / size.pages;
  for (int64_t i = 0; i < size.pages; ++i) {
    if (i == 0 || places[i].behind == 0) RETURN_IF_ERROR(TurnTo(file, places[i].directory));
    RETURN_IF_ERROR(pages[i].Decode(file, places[i].behind, info.no_data.value_or(0),
                                    pixels.bytes().subspan(i * page_bytes, page_bytes)));
  }
  Dataset dataset{.array = pixels, .image = info};
  RETURN_IF_ERROR(NoDataToNan(dataset, warn));
  return dataset;
}

}  // namespace gpulane::client
