#pragma once

#include "server/rpc/handlers/stream_call.h"

namespace gpulane::server {

// Serves one Flow. The reactor deletes itself.
StreamReactor* StartFlowCall(std::unique_ptr<RpcCall> call);

}  // namespace gpulane::server
