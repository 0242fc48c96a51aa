// The ways to carry a Request. Each gives the same Reply.
#pragma once

#include "client/client.h"
#include "gpulane/v1/service.grpc.pb.h"

namespace gpulane::client {

using Stub = v1::GpuLaneService::Stub;

absl::StatusOr<Reply> RunUnary(Stub& stub, const Request& request, const CallOptions& options);
absl::StatusOr<Reply> RunStream(Stub& stub, const Request& request, const CallOptions& options);

}  // namespace gpulane::client
