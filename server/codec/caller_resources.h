#pragma once

#include <string>

#include "gpu/store/array_store.h"
#include "gpulane/v1/storage.pb.h"
#include "server/regions/region_server.h"

namespace gpulane::server {

// What the daemon holds for one owner between calls, and what that one's requests refer to.
struct CallerResources {
  ArrayStore* arrays = nullptr;
  RegionServer* regions = nullptr;
  // Empty for all callers without credentials.
  std::string owner;

  absl::StatusOr<ArrayStore::Entry> Find(std::string_view handle) const {
    return arrays->Find(owner, handle);
  }
  absl::StatusOr<ExternalMemory> Find(const v1::RegionSpan& span) const {
    return regions->Find(owner, span.region(), span.offset(), span.length());
  }
  absl::Status Add(std::span<const ArrayStore::Entry> entries) const {
    return arrays->Add(owner, entries);
  }
};

}  // namespace gpulane::server
