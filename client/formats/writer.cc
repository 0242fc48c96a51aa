#include "client/formats/writer.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/formats/array/npy.h"
#include "client/formats/elements.h"
#include "client/formats/image/jpeg.h"
#include "client/formats/image/png.h"
#include "client/formats/loss.h"
#include "client/formats/sound/audio.h"
#include "client/formats/table/text_writer.h"
#include "client/formats/tiff/tiff.h"

namespace gpulane::client {
namespace {

struct Extension {
  std::string_view name;
  Format format;
  char delimiter = ',';
};

constexpr auto kExtensions = std::to_array<Extension>({
    {"npy", Format::kNpy},
    {"csv", Format::kText},
    {"tsv", Format::kText, '\t'},
    {"txt", Format::kText, kSpaces},
    {"wav", Format::kWav},
    {"flac", Format::kFlac},
    {"aiff", Format::kAiff},
    {"aif", Format::kAiff},
    {"png", Format::kPng},
    {"jpg", Format::kJpeg},
    {"jpeg", Format::kJpeg},
    {"tif", Format::kTiff},
    {"tiff", Format::kTiff},
    {"bin", Format::kRaw},
    {"raw", Format::kRaw},
});

// Standard output and devices take CSV.
absl::StatusOr<Extension> ExtensionFor(const std::string& path) {
  if (const std::optional<std::string> name = OutputExtensionOf(path))
    return *std::ranges::find(kExtensions, *name, &Extension::name);
  if (path == "-" || path.starts_with("/dev/")) return Extension{"csv", Format::kText};
  return InvalidArgument("the name must end in one of .", absl::StrJoin(OutputExtensions(), ", ."),
                         ", which sets the format");
}

}  // namespace

std::vector<std::string> OutputExtensions() {
  std::vector<std::string> names(kExtensions.size());
  std::ranges::transform(kExtensions, names.begin(), &Extension::name);
  return names;
}

std::optional<std::string> OutputExtensionOf(const std::string& path) {
  const std::string dotted = std::filesystem::path(path).extension();
  std::string name = absl::AsciiStrToLower(absl::StripPrefix(dotted, "."));
  if (std::ranges::count(kExtensions, name, &Extension::name) == 0) return std::nullopt;
  return name;
}

absl::StatusOr<Format> OutputFormatOf(const std::string& path) {
  ASSIGN_OR_RETURN(const Extension extension, ExtensionFor(path));
  return extension.format;
}

absl::StatusOr<Writer> Writer::Open(const std::string& path) {
  ASSIGN_OR_RETURN(const Extension extension, ExtensionFor(path));
  Writer writer;
  writer.standard_output_ = path == "-";
  writer.format_ = extension.format;
  writer.delimiter_ = extension.delimiter;
  ASSIGN_OR_RETURN(writer.file_, OutputFile::Create(path));
  return writer;
}

absl::Status Writer::Write(const Dataset& dataset, const Warn& warn) {
  Dataset written = dataset;
  if (IsImage(format_) || IsSound(format_)) {
    RETURN_IF_ERROR(CheckReal(dataset.array));
    ASSIGN_OR_RETURN(written.array, dataset.array.Widened());
  }
  RETURN_IF_ERROR(Encode(written, warn));
  return file_->Commit();
}

absl::Status Writer::Encode(const Dataset& dataset, const Warn& warn) {
  if (IsImage(format_)) {
    ASSIGN_OR_RETURN(const Pixels pixels, ToPixels(dataset, format_, warn));
    return format_ == Format::kPng    ? WritePng(pixels, *file_)
           : format_ == Format::kJpeg ? WriteJpeg(pixels, *file_)
                                      : WriteTiff(pixels, *file_, warn);
  }
  if (IsSound(format_)) return WriteAudio(dataset, format_, *file_, warn);
  const Array& array = dataset.array;
  if (dataset.image && dataset.image->orientation != 1 && array.rank() > 0)
    warn("the image is shown turned or mirrored, but these rows and columns are as it is stored");
  if (dataset.image && dataset.image->grid != ImageInfo::Grid::kGone && !standard_output_)
    WarnOfLoss(dataset.image->measurements, warn);
  if (format_ == Format::kText) return WriteAsText(dataset);
  if (format_ == Format::kNpy) return WriteNpy(array, *file_);
  warn("it has no header to say that it holds " + array.ToString());
  return file_->Write({array.bytes().data(), array.bytes().size()});
}

absl::Status Writer::Write(const Table& table, const Warn& warn) {
  CHECK(format_ == Format::kText);
  // Where commas are decimal marks, CSV has semicolons.
  RETURN_IF_ERROR(WriteTable(
      table, delimiter_ == ',' && table.delimiter() == ';' ? ';' : delimiter_, *file_, warn));
  return file_->Commit();
}

absl::Status Writer::Write(std::span<const std::vector<std::string>> rows, const Warn& warn) {
  CHECK(format_ == Format::kText);
  RETURN_IF_ERROR(WriteRows(rows, delimiter_, *file_, warn));
  return file_->Commit();
}

absl::Status Writer::Write(std::span<const std::string> names, std::span<const Array> columns) {
  CHECK(format_ == Format::kText);
  RETURN_IF_ERROR(WriteColumns(names, columns, delimiter_, *file_));
  return file_->Commit();
}

absl::Status Writer::WriteAsText(const Dataset& dataset) {
  Array array = dataset.array;
  // A table of one row stays one, under its names.
  if (dataset.table && array.rank() == 1 && array.count() > 1 &&
      std::ssize(dataset.table->names) == array.count()) {
    array = array.Reshaped({1, array.count()});
  }
  if (array.rank() > 2 && !standard_output_) {
    return InvalidArgument("a table has two axes, but this is ", array.ToString(), "; write .npy");
  }
  // The header stays if it still fits. A single column on standard output is bare numbers.
  std::span<const std::string> names;
  const int64_t columns = array.rank() == 2 ? array.shape()[1] : 1;
  if (dataset.table && std::ssize(dataset.table->names) == columns &&
      (columns > 1 || !standard_output_)) {
    names = dataset.table->names;
  }
  return WriteText(array, names, delimiter_, *file_);
}

}  // namespace gpulane::client
