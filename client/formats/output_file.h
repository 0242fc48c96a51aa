#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gpulane::client {

// The file that writing to `path` makes or replaces, through links to what does not exist yet too.
absl::StatusOr<std::filesystem::path> TargetOf(const std::filesystem::path& path);

// A file that appears whole, at Commit(), or not at all. Until then an older file of that name
// stays as it is. Pipes, devices and standard output ("-") are simply written.
class OutputFile {
 public:
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  absl::Status Write(std::string_view bytes);

  // For libraries that write by themselves.
  int descriptor() const { return descriptor_; }

  absl::Status Commit();

 private:
  OutputFile() = default;

  int descriptor_ = -1;
  // Both are empty when writing directly.
  std::filesystem::path target_;
  std::filesystem::path staging_;
  // Whether `staging_` exists yet.
  bool named_ = false;
};

}  // namespace gpulane::client
