#include "client/formats/tiff/tiff_directories.h"

#include <algorithm>
#include <limits>

#include "base/status_macros.h"
#include "client/formats/tiff/descriptions/imagej.h"
#include "client/formats/tiff/descriptions/shaped.h"
#include "client/formats/tiff/tiff_page.h"
#include "client/formats/tiff/tiff_tags.h"

namespace gpulane::client {
namespace {

// MetaMorph's STK has a value in this tag for each plane.
constexpr uint32_t kStkPlanesTag = 33629;

int64_t SamplesInPage(const TiffFile& file) {
  const absl::StatusOr<int64_t> samples =
      BytesFor(v1::DTYPE_UINT8,
               {file.Field<uint32_t>(TIFFTAG_IMAGELENGTH), file.Field<uint32_t>(TIFFTAG_IMAGEWIDTH),
                file.Field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)});
  return samples.value_or(0);
}

// How many pages the current directory stands for. A directory's offsets end at 4 GiB, so ImageJ,
// tifffile and MetaMorph may describe only the first page, and put the others straight behind it.
absl::StatusOr<int64_t> PagesOfDirectory(TiffFile& file, bool alone, const ReadOptions& options) {
  const std::string_view description = file.Field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  const bool truncated = ShapedIsTruncated(description);
  if (!alone && !truncated) return 1;
  int64_t promised = IsImageJ(description) ? ImageJPages(description)
                                           : std::max<int64_t>(CountOfTag(file, kStkPlanesTag), 1);
  if (IsShaped(description)) {
    for (const StackAxis& axis : ShapedAxes(description, SamplesInPage(file)))
      promised = std::min<int64_t>(promised * axis.length, std::numeric_limits<int>::max());
  }
  if (promised == 1) return 1;

  ASSIGN_OR_RETURN(const TiffPage page, TiffPage::Describe(file, options, /*as_stored=*/true));
  const int64_t present = page.CountPagesInARow(file);
  if (present >= promised) return promised;
  // Other programs copy a description when they save one page of a stack.
  if (IsShaped(description) && !truncated) return 1;
  if (options.page && *options.page <= present) return present;
  return InvalidArgument("its description tells of ", promised, " pages, but it holds only ",
                         present,
                         "; it is cut short, or was saved from a larger stack, and --page ",
                         "reads one that it holds");
}

}  // namespace

absl::StatusOr<std::vector<PagePlace>> FindPages(TiffFile& file, const ReadOptions& options,
                                                 const Warn& warn) {
  const uint64_t first = TIFFCurrentDirOffset(file.get());
  std::vector<PagePlace> pages;
  bool masked = false;
  while (true) {
    const uint64_t directory = TIFFCurrentDirOffset(file.get());
    const bool last = TIFFLastDirectory(file.get()) != 0;
    const auto kind = file.Field<uint32_t>(TIFFTAG_SUBFILETYPE);
    masked |= (kind & FILETYPE_MASK) != 0;
    if ((kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0) {
      ASSIGN_OR_RETURN(const int64_t count, PagesOfDirectory(file, last && pages.empty(), options));
      if (std::ssize(pages) + count > std::ssize(file.bytes()))
        return UnreadableTiff("it promises more pages than the file can hold");
      for (int64_t i = 0; i < count; ++i) pages.push_back({directory, i});
    }
    if (last) break;
    if (TIFFReadDirectory(file.get()) == 0)
      return UnreadableTiff(absl::StrCat("it is cut short or damaged after page ", pages.size()));
  }
  if (masked && !pages.empty()) warn("its mask of missing pixels is neither applied nor kept");
  if (pages.empty()) pages.push_back({first});
  return pages;
}

absl::Status TurnTo(TiffFile& file, uint64_t directory) {
  file.ForgetWarnings();
  const bool turned = TIFFSetSubDirectory(file.get(), directory) != 0;
  // libtiff reports a bad tag as an error even where it can do without it.
  const std::string error = file.TakeError();
  return turned ? absl::OkStatus() : UnreadableTiff(error);
}

}  // namespace gpulane::client
