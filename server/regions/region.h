#pragma once

#include <memory>

#include "base/descriptor.h"
#include "gpu/schedule/runtime.h"

namespace gpulane::server {

// Pinned memory in a file with no name, which a caller can map but not resize. Making and dropping
// one are slow.
class Region {
 public:
  static absl::StatusOr<std::unique_ptr<Region>> Create(Runtime& runtime, int64_t bytes);

  // Unpins it and takes its pages away, even from a caller that still has the file.
  void Revoke();

  int descriptor() const { return file_.get(); }
  char* data() const { return static_cast<char*>(mapping_.get()); }

 private:
  Region(Descriptor file, int64_t bytes) : file_(std::move(file)), bytes_(bytes) {}

  const Descriptor file_;
  const int64_t bytes_;
  Buffer mapping_;
  Buffer pin_;
};

}  // namespace gpulane::server
