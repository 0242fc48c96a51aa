#pragma once

#include "absl/status/statusor.h"
#include "gpulane/v1/service.pb.h"
#include "server/rpc/call.h"

namespace gpulane::server {

// Plans the request as RunStream or Flow would, and runs nothing.
absl::StatusOr<v1::Description> Describe(const Call& call, const v1::RunRequest& request);

}  // namespace gpulane::server
