// Any bytes as a sound or an image, and a TIFF's metadata as it would be written again.
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "client/formats/image/jpeg.h"
#include "client/formats/image/png.h"
#include "client/formats/sound/audio.h"
#include "client/formats/tiff/tiff.h"
#include "client/formats/tiff/tiff_metadata.h"
#include "tests/fuzz/target.h"

namespace gpulane::client {
namespace {

void Ignore(const std::string& /*warning*/) {}

absl::StatusOr<Dataset> Read(std::string_view bytes) {
  const ReadOptions options{.max_bytes = kMiB};
  if (bytes.starts_with("II") || bytes.starts_with("MM")) return ReadTiff(bytes, options, Ignore);
  if (bytes.starts_with("\x89PNG")) return ReadPng(bytes, options, Ignore);
  if (bytes.starts_with("\xFF\xD8")) return ReadJpeg(bytes, options, Ignore);
  return ReadAudio(bytes, "x.mp3", options, Ignore);
}

// For the image as it is, and for one page of it whose pixels have moved.
void RewriteMetadata(const Dataset& dataset) {
  absl::StatusOr<Pixels> pixels = ToPixels(dataset, Format::kTiff, Ignore);
  CHECK_OK(pixels);
  std::vector<std::string> lost;
  TiffMetadataFor(*pixels, lost);
  pixels->size.pages = 1;
  pixels->info.stack.clear();
  pixels->info.grid = ImageInfo::Grid::kMoved;
  TiffMetadataFor(*pixels, lost);
}

void Try(std::string_view bytes) {
  const absl::StatusOr<Dataset> dataset = Read(bytes);
  CHECK(dataset.ok() || absl::IsInvalidArgument(dataset.status())) << dataset.status();
  if (!dataset.ok()) return;
  const Array& array = dataset->array;
  // So that the sanitizer sees every element read.
  const std::string copy(array.bytes().begin(), array.bytes().end());
  CHECK_EQ(std::ssize(copy), *BytesFor(array.dtype(), array.shape()));
  if (dataset->image) RewriteMetadata(*dataset);
}

}  // namespace
}  // namespace gpulane::client

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  gpulane::client::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}
