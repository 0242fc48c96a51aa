#pragma once

#include "absl/functional/any_invocable.h"
#include "server/rpc/unary_call.h"

namespace gpulane::server {

// Serves `request` with its outputs whole in one message. If it succeeds, `reply` runs on any
// thread before the call is answered.
absl::Status StartUnaryRun(UnaryCall& rpc, const v1::RunRequest& request,
                           absl::AnyInvocable<void(v1::RunResponse&)> reply);

}  // namespace gpulane::server
