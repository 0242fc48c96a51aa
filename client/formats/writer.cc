#include "client/formats/writer.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "client/formats/audio.h"
#include "client/formats/npy.h"
#include "client/formats/png.h"
#include "client/formats/text_writer.h"

namespace gpulane::client {

absl::StatusOr<Writer> Writer::Open(const std::string& path) {
  Writer writer;
  const std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
  writer.standard_output_ = path == "-";
  if (extension == ".npy") {
    writer.format_ = Format::kNpy;
  } else if (extension == ".wav") {
    writer.format_ = Format::kWav;
  } else if (extension == ".png") {
    writer.format_ = Format::kPng;
  } else if (extension == ".tsv") {
    writer.delimiter_ = '\t';
  } else if (extension == ".txt") {
    writer.delimiter_ = kSpaces;
  } else if (extension != ".csv" && !writer.standard_output_ && !path.starts_with("/dev/")) {
    return InvalidArgument(
        "the name must end in .npy, .csv, .tsv, .txt, .wav or .png, which sets the format");
  }
  ASSIGN_OR_RETURN(writer.file_, OutputFile::Create(path));
  return writer;
}

absl::Status Writer::Write(const Dataset& dataset, const Warn& warn) {
  RETURN_IF_ERROR(format_ == Format::kNpy   ? WriteNpy(dataset.array, *file_)
                  : format_ == Format::kWav ? WriteWav(dataset, *file_, warn)
                  : format_ == Format::kPng ? WritePng(dataset, *file_, warn)
                                            : WriteAsText(dataset));
  return file_->Commit();
}

absl::Status Writer::Write(const Table& table) {
  CHECK(format_ == Format::kText);
  // Where commas are decimal marks, CSV has semicolons.
  RETURN_IF_ERROR(
      WriteTable(table, delimiter_ == ',' && table.delimiter() == ';' ? ';' : delimiter_, *file_));
  return file_->Commit();
}

absl::Status Writer::Write(std::span<const std::string> names, std::span<const Array> columns) {
  CHECK(format_ == Format::kText);
  RETURN_IF_ERROR(WriteColumns(names, columns, delimiter_, *file_));
  return file_->Commit();
}

absl::Status Writer::WriteAsText(const Dataset& dataset) {
  const Array& array = dataset.array;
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
