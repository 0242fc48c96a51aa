#include "client/formats/reader.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "client/formats/array/npy.h"
#include "client/formats/columns.h"
#include "client/formats/elements.h"
#include "client/formats/image/jpeg.h"
#include "client/formats/image/png.h"
#include "client/formats/input_file.h"
#include "client/formats/sound/audio.h"
#include "client/formats/tiff/tiff.h"

namespace gpulane::client {
namespace {

using namespace std::string_view_literals;

bool IsTiff(std::string_view bytes) {
  return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                            bytes.substr(0, 4)) > 0;
}

absl::Status RefuseKnownOthers(std::string_view bytes) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kOthers = {{
      {"GIF8", "a GIF; convert it to PNG"},
      {"\x89HDF", "HDF5; save one array as .npy"},
      {"PAR1\x15", "Parquet; save it as CSV"},
      {"\xD0\xCF\x11\xE0", "an Office document; save it as CSV"},
      {"\x1F\x8B", "compressed with gzip; unpack it first"},
  }};
  for (const auto& [magic, advice] : kOthers) {
    if (bytes.starts_with(magic)) return InvalidArgument("this is ", advice);
  }
  return absl::OkStatus();
}

absl::StatusOr<Dataset> FromTable(const Table& table, const std::optional<std::string>& wanted,
                                  const Warn& warn) {
  std::vector<std::string> names = table.names();
  std::optional<int64_t> column;
  if (wanted) {
    ASSIGN_OR_RETURN(column, FindColumn(*wanted, table.names(), table.columns()));
    if (!names.empty()) names = {table.names()[*column]};
  } else if (!names.empty()) {
    names.erase(names.begin(), names.begin() + table.margin());
  }
  Dataset dataset{.table = TableInfo{names}};
  ASSIGN_OR_RETURN(dataset.array, table.ToArray(column, warn));
  if (table.rows() == 1 || table.columns() - table.margin() == 1)
    dataset.array = dataset.array.Reshaped({dataset.array.count()});
  return dataset;
}

// For a stack that has its channels as pages, along the axis at this position of its `stack`.
absl::StatusOr<Dataset> PickChannelPages(Array pages, ImageInfo image, int64_t axis,
                                         const std::string& wanted) {
  const int64_t channels = image.stack[axis].length;
  ASSIGN_OR_RETURN(const int64_t channel, FindColumn(wanted, {}, channels));
  int64_t stride = 1;
  for (const StackAxis& faster : std::span(image.stack).subspan(axis + 1)) stride *= faster.length;
  std::vector<int64_t> picked;
  for (int64_t page = 0; page < pages.shape()[0]; ++page) {
    if (page / stride % channels == channel) picked.push_back(page);
  }
  ASSIGN_OR_RETURN(pages, Take(pages, 0, picked));
  image.stack.erase(image.stack.begin() + axis);
  if (image.stack.empty()) {
    image.page_axes = 0;
    pages = pages.Reshaped({pages.shape().begin() + 1, pages.shape().end()});
  }
  return Dataset{.array = pages, .image = std::move(image)};
}

absl::StatusOr<Dataset> PickColumn(Dataset dataset, const std::string& wanted) {
  if (const std::optional<ImageInfo>& image = dataset.image; image && image->channels == 1) {
    const auto axis = std::ranges::find(image->stack, 'c', &StackAxis::name);
    if (axis != image->stack.end())
      return PickChannelPages(dataset.array, *image, axis - image->stack.begin(), wanted);
  }
  Shape shape = dataset.array.shape();
  if (shape.size() < 2)
    return InvalidArgument("it is ", dataset.array.ToString(), ", which has no columns");
  ASSIGN_OR_RETURN(const int64_t column, FindColumn(wanted, {}, shape.back()));
  ASSIGN_OR_RETURN(const Array taken, Take(dataset.array, dataset.array.rank() - 1, {{column}}));
  shape.pop_back();
  dataset.array = taken.Reshaped(shape);
  if (dataset.image) dataset.image->alpha = false;
  if (dataset.image && dataset.image->channels == 1) dataset.image.reset();
  return dataset;
}

// With a single array, `wanted` may also be a column of that.
absl::StatusOr<Dataset> FromNpz(const Npz& npz, const std::optional<std::string>& wanted) {
  const std::vector<std::string>& names = npz.names();
  if (names.size() == 1) {
    ASSIGN_OR_RETURN(const Array array, npz.Read(names[0]));
    return wanted && *wanted != names[0] ? PickColumn({array}, *wanted) : Dataset{array};
  }
  if (!wanted) {
    return InvalidArgument("it holds ", names.size(), " arrays; --column picks one of ",
                           QuoteAll(names));
  }
  ASSIGN_OR_RETURN(const int64_t index, FindColumn(*wanted, names, std::ssize(names)));
  ASSIGN_OR_RETURN(const Array array, npz.Read(names[index]));
  return Dataset{array};
}

}  // namespace

absl::StatusOr<Content> ReadContent(const std::string& path, const ReadOptions& options,
                                    const Warn& warn) {
  ASSIGN_OR_RETURN(const InputFile file, ReadInputFile(path));
  const std::string_view bytes = file.view();
  if (bytes.empty()) return InvalidArgument("the file is empty");
  if (IsTiff(bytes)) return ReadTiff(bytes, options, warn);
  if (const auto page = options.page.value_or(1); page > 1)
    return InvalidArgument("--page is ", page, ", but only a TIFF has pages");
  if (bytes.starts_with(kNpyMagic)) {
    ASSIGN_OR_RETURN(const Array array, ReadNpy(file));
    return Dataset{array};
  }
  if (bytes.starts_with(kZipMagic)) return Npz::Open(file, options);
  if (bytes.starts_with("\x89PNG")) return ReadPng(bytes, options, warn);
  if (bytes.starts_with("\xFF\xD8\xFF")) return ReadJpeg(bytes, options, warn);
  if (LooksLikeSound(bytes, path)) return ReadAudio(bytes, path, options, warn);
  RETURN_IF_ERROR(RefuseKnownOthers(bytes));
  for (const char* extension : {".npy", ".npz", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".wav",
                                ".flac", ".aif", ".aiff"}) {
    if (absl::EndsWithIgnoreCase(path, extension))
      return InvalidArgument("this is not a ", extension, " file, despite its name");
  }
  return Table::Parse(file, options.table, warn);
}

absl::StatusOr<Dataset> ToDataset(const Content& content, const std::optional<std::string>& column,
                                  const Warn& warn) {
  if (const auto* table = std::get_if<Table>(&content)) return FromTable(*table, column, warn);
  if (const auto* npz = std::get_if<Npz>(&content)) return FromNpz(*npz, column);
  const auto& dataset = std::get<Dataset>(content);
  return column ? PickColumn(dataset, *column) : dataset;
}

}  // namespace gpulane::client
