#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gpu/runtime/plan.h"
#include "gpulane/v1/service.pb.h"
#include "server/codec/holdings.h"

namespace gpulane::server {

struct DecodedRequest {
  Plan plan;
  // For each of the plan's inputs, all of its elements, or none if they follow in chunks.
  std::vector<absl::Cord> elements;
  // Of the outputs to store, and for the others, Options.output_region and its memory.
  Clock::duration expiry = {};
  v1::RegionSpan output_span;
  Outside output_place;
};

// Checks the whole request and plans it. With `streamed`, inputs may lack their elements.
absl::StatusOr<DecodedRequest> DecodeRequest(const v1::RunRequest& request,
                                             const Holdings& holdings, bool streamed);

}  // namespace gpulane::server
