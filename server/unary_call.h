#pragma once

#include "absl/functional/any_invocable.h"
#include "grpcpp/support/server_callback.h"
#include "server/call.h"

namespace gpulane::server {

// Serves `request` as one message in and one out. If it succeeds, `reply` runs on any thread before
// the RPC finishes. The reactor deletes itself.
grpc::ServerUnaryReactor* StartUnaryCall(std::unique_ptr<Call> call, const v1::RunRequest& request,
                                         absl::AnyInvocable<void(v1::RunResponse&)> reply);

}  // namespace gpulane::server
