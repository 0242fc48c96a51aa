#pragma once

#include <utility>

#include "gpu/schedule/exported_allocation.h"

namespace gpulane::server {

// Memory that a caller maps by a descriptor. Making and dropping one are slow.
class Region {
 public:
  // Pinned memory, which the caller cannot resize.
  static absl::StatusOr<Region> OnHost(Runtime& runtime, int64_t bytes);
  static absl::StatusOr<Region> OnDevice(Runtime& runtime, const ExportRequest& request,
                                         absl::FunctionRef<bool()> abandoned);

  // Takes the pages of one on the host away, even from a caller that still has the file. Device
  // memory cannot be taken back.
  void Revoke() &&;

  int descriptor() const { return file_.get(); }
  const ExternalMemory& memory() const { return memory_; }

 private:
  Region(Descriptor file, ExternalMemory memory, int64_t bytes)
      : file_(std::move(file)), memory_(std::move(memory)), bytes_(bytes) {}

  Descriptor file_;
  ExternalMemory memory_;
  Buffer pin_;
  int64_t bytes_;
};

}  // namespace gpulane::server
