#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/array.h"

namespace gpulane::client {

// All of a file, in memory that arrays can share. It is aligned for any type.
struct InputFile {
  std::shared_ptr<char> data;
  size_t size = 0;

  // The first `size` bytes of `buffer`, which it keeps alive.
  static InputFile In(const Array& buffer, size_t size);

  std::string_view view() const { return {data.get(), size}; }
};

// "-" is standard input.
absl::StatusOr<InputFile> ReadInputFile(const std::string& path);

}  // namespace gpulane::client
