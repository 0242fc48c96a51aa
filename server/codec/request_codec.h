#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gpu/runtime/plan.h"
#include "gpulane/v1/service.pb.h"

namespace gpulane::server {

struct DecodedRequest {
  Plan plan;
  // For each of the plan's inputs, all of its elements, or none if they follow in chunks.
  std::vector<absl::Cord> elements;
};

// Checks the whole request and plans it. With `streamed`, inputs may lack their elements.
absl::StatusOr<DecodedRequest> DecodeRequest(const v1::RunRequest& request, bool streamed);

}  // namespace gpulane::server
