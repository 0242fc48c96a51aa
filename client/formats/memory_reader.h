#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string_view>

namespace gpulane::client {

// Lets a C library read from memory as from a file. It is handed back as `self`.
struct MemoryReader {
  std::string_view bytes;
  int64_t position = 0;

  static MemoryReader& Of(void* self) { return *static_cast<MemoryReader*>(self); }

  static int64_t Size(void* self) { return std::ssize(Of(self).bytes); }

  static int64_t Seek(int64_t offset, int whence, void* self) {
    int64_t& position = Of(self).position;
    const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position : Size(self);
    return position = base + std::clamp(offset, -base, Size(self) - base);
  }

  static int64_t Read(void* to, int64_t count, void* self) {
    auto& [bytes, position] = Of(self);
    const auto copied = static_cast<int64_t>(bytes.copy(static_cast<char*>(to), count, position));
    position += copied;
    return copied;
  }
};

}  // namespace gpulane::client
