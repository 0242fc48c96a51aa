#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gpu/plan/plan.h"
#include "gpulane/v1/service.pb.h"
#include "server/codec/caller_resources.h"
#include "server/codec/plan_cache.h"

namespace gpulane::server {

struct DecodedRequest {
  Plan plan;
  // Null unless the plan is cached.
  std::shared_ptr<Placements> placements;
  // For each of the plan's inputs, all of its elements, or none if they follow in chunks.
  std::vector<absl::Cord> elements;
  // Of the outputs to store, and for the others, Options.output_region and its memory.
  Clock::duration expiry = {};
  v1::RegionSpan output_span;
  ExternalMemory output_place;
};

// Beyond a single message, inputs may lack their elements.
enum class Delivery : uint8_t { kMessage, kStream };

inline constexpr int kDefaultMaxSteps = 256;

// Checks the whole request and plans it.
absl::StatusOr<DecodedRequest> DecodeRequest(const v1::RunRequest& request,
                                             const CallerResources& resources, Delivery delivery,
                                             int max_steps = kDefaultMaxSteps,
                                             PlanCache* cache = nullptr);

// The same for a stream, but with the plan left unfused, to describe or to make a flow's blocks
// from.
absl::StatusOr<DecodedRequest> DecodeUnfused(const v1::RunRequest& request,
                                             const CallerResources& resources, int max_steps);

}  // namespace gpulane::server
