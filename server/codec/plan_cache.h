#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/bounded_cache.h"
#include "gpu/plan/placement.h"
#include "gpulane/v1/service.pb.h"
#include "server/codec/array_codec.h"

namespace gpulane::server {

// A plan whose first values are its request's inputs, and hold none of their memory. A job runs a
// copy of it.
struct CachedPlan {
  Plan plan;
  std::shared_ptr<Placements> placements;
};

// The plans of recent requests, so that a loop's are made once. Safe from any thread.
class PlanCache {
 public:
  // All that planning and placing read of a request, whose `inputs` are decoded, and who makes it.
  // So how long a call takes tells nothing of other owners' calls. Nothing if it is too large to
  // keep.
  static std::optional<std::string> KeyOf(const v1::RunRequest& request,
                                          std::span<const DecodedArray> inputs,
                                          const ExternalMemory& output_place,
                                          std::string_view owner);

  // Null if it has none.
  std::shared_ptr<const CachedPlan> Find(std::string_view key) { return plans_.Find(key); }

  void Insert(std::string key, CachedPlan cached);

 private:
  BoundedCache<CachedPlan> plans_{16 * kMiB};
};

}  // namespace gpulane::server
