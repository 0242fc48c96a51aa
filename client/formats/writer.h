#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/formats/dataset.h"
#include "client/formats/format.h"
#include "client/formats/output_file.h"
#include "client/formats/table/table.h"

namespace gpulane::client {

// The extensions that name a format, without their dots.
std::vector<std::string> OutputExtensions();

// The one among those that `path` ends in, in small letters.
std::optional<std::string> OutputExtensionOf(const std::string& path);

// The format in which a Writer would write `path`.
absl::StatusOr<Format> OutputFormatOf(const std::string& path);

// An output file, in the format that its extension names. It appears whole or not at all.
class Writer {
 public:
  // "-" is text on standard output. Open it before the work, so that a bad path costs nothing.
  static absl::StatusOr<Writer> Open(const std::string& path);

  Format format() const { return format_; }

  // Call one of these, once. All but the first are for text.
  absl::Status Write(const Dataset& dataset, const Warn& warn);
  absl::Status Write(const Table& table, const Warn& warn);
  absl::Status Write(std::span<const std::vector<std::string>> rows, const Warn& warn);
  absl::Status Write(std::span<const std::string> names, std::span<const Array> columns);

 private:
  Writer() = default;
  absl::Status Encode(const Dataset& dataset, const Warn& warn);
  absl::Status WriteAsText(const Dataset& dataset);

  Format format_ = Format::kText;
  char delimiter_ = ',';
  bool standard_output_ = false;
  std::unique_ptr<OutputFile> file_;
};

}  // namespace gpulane::client
