#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/formats/image/exif.h"
#include "client/formats/tiff/tiff.h"
#include "client/formats/tiff/tiff_page.h"

namespace gpulane::client {
namespace {

// Where each page's directory is. A thumbnail or a mask counts only if there is nothing else.
absl::StatusOr<std::vector<uint64_t>> FindPages(TiffFile& file) {
  const uint64_t first = TIFFCurrentDirOffset(file.get());
  std::vector<uint64_t> pages;
  while (true) {
    if ((file.Field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0)
      pages.push_back(TIFFCurrentDirOffset(file.get()));
    if (TIFFLastDirectory(file.get()) != 0) break;
    if (TIFFReadDirectory(file.get()) == 0)
      return UnreadableTiff(absl::StrCat("it is cut short or damaged after page ", pages.size()));
  }
  if (pages.empty()) pages.push_back(first);
  return pages;
}

absl::Status TurnTo(TiffFile& file, uint64_t page) {
  const bool turned = TIFFSetSubDirectory(file.get(), page) != 0;
  // libtiff reports a bad tag as an error even where it can do without it.
  const std::string error = file.TakeError();
  return turned ? absl::OkStatus() : UnreadableTiff(error);
}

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
  info.tiff_compressed = file.Field<uint16_t>(TIFFTAG_COMPRESSION) > COMPRESSION_NONE;
  info.tiff_description = file.Field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  return info;
}

// Past 4 GiB, ImageJ writes one page, and leaves the others behind it unannounced.
absl::Status CheckNoHiddenPages(std::string_view description, int64_t pages) {
  if (!description.starts_with("ImageJ=")) return absl::OkStatus();
  for (std::string_view line : absl::StrSplit(description, '\n')) {
    int64_t images = 0;
    if (!absl::ConsumePrefix(&line, "images=") || !absl::SimpleAtoi(line, &images) || pages > 1 ||
        images <= 1) {
      continue;
    }
    return InvalidArgument("ImageJ says that it has ", images, " images, but it has one page; ",
                           "save it as BigTIFF, or read that page with --page 1");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Dataset> ReadTiff(std::string_view bytes, const ReadOptions& options) {
  TiffFile file(bytes);
  if (file.get() == nullptr)
    return UnreadableTiff("it is cut short or damaged (" + file.TakeError() + ")");
  ASSIGN_OR_RETURN(std::vector<uint64_t> offsets, FindPages(file));
  if (options.page) {
    if (*options.page > std::ssize(offsets))
      return InvalidArgument("--page is ", *options.page, ", but its last is ", offsets.size());
    offsets = {offsets[*options.page - 1]};
  }

  std::vector<TiffPage> pages;
  ImageInfo info;
  for (const uint64_t offset : offsets) {
    RETURN_IF_ERROR(TurnTo(file, offset));
    ASSIGN_OR_RETURN(const TiffPage page, TiffPage::Describe(file, std::ssize(bytes), options));
    if (pages.empty()) info = InfoOf(file, page);
    pages.push_back(page);
    if (page.ToString() != pages[0].ToString()) {
      return InvalidArgument("page ", pages.size(), " is ", page.ToString(), " but page 1 is ",
                             pages[0].ToString(), "; pick one with --page");
    }
  }
  ImageSize size = pages[0].size();
  size.pages = std::ssize(pages);
  info.pages = size.pages > 1;
  if (!options.page) {
    RETURN_IF_ERROR(CheckNoHiddenPages(info.tiff_description, size.pages));
    info.described_shape = size.ToShape();
  }

  ASSIGN_OR_RETURN(const int64_t unpacked, BytesFor(info.stored, size.ToShape()));
  if (unpacked > std::ssize(bytes)) RETURN_IF_ERROR(options.CheckSize(unpacked));
  ASSIGN_OR_RETURN(const Array pixels, Array::Allocate(info.stored, size.ToShape()));
  const int64_t page_bytes = unpacked / size.pages;
  for (int64_t i = 0; i < size.pages; ++i) {
    RETURN_IF_ERROR(TurnTo(file, offsets[i]));
    RETURN_IF_ERROR(pages[i].Decode(file, pixels.bytes().subspan(i * page_bytes, page_bytes)));
  }
  return Dataset{.array = pixels, .image = info};
}

}  // namespace gpulane::client
