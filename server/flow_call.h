#pragma once

#include "server/stream_call.h"

namespace gpulane::server {

// Serves one Flow. The reactor deletes itself.
StreamReactor* StartFlowCall(const Host& host, grpc::CallbackServerContext& context);

}  // namespace gpulane::server
