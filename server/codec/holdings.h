#pragma once

#include "gpu/runtime/array_store.h"
#include "gpulane/v1/storage.pb.h"
#include "server/regions/region_server.h"

namespace gpulane::server {

// What the daemon holds for its callers between calls, and what requests refer to.
struct Holdings {
  std::unique_ptr<ArrayStore> arrays;
  std::unique_ptr<RegionServer> regions;

  absl::StatusOr<Outside> Find(const v1::RegionSpan& span) const {
    return regions->Find(span.region(), span.offset(), span.length());
  }
};

}  // namespace gpulane::server
