#pragma once

#include <string>

#include "base/status_macros.h"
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
  // For memory that the host has to reach.
  absl::StatusOr<ExternalMemory> FindOnHost(const v1::RegionSpan& span) const {
    ASSIGN_OR_RETURN(ExternalMemory memory, Find(span));
    if (!memory.exported) return memory;
    return InvalidArgument("it is on a device, but this needs a region in the host's memory");
  }
  absl::Status Add(std::span<const ArrayStore::Entry> entries) const {
    return arrays->Add(owner, entries);
  }
};

}  // namespace gpulane::server
