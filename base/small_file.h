#pragma once

#include <fcntl.h>

#include <array>
#include <cstring>
#include <string>

#include "base/descriptor.h"
#include "base/status_macros.h"

namespace gpulane {

// All of a file of settings or credentials. Errors tell nothing of its content.
inline absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  constexpr size_t kMaxBytes = 16 << 20;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> buffer;
  while (file && text.size() <= kMaxBytes) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count > 0) text.append(buffer.data(), count);
    if (count < 0 && errno != EINTR) break;
  }
  return InvalidArgument("cannot read the file: ",
                         text.size() > kMaxBytes ? "it has over 16 MiB" : std::strerror(errno));
}

}  // namespace gpulane
