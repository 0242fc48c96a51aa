#pragma once

#include "grpcpp/support/server_callback.h"
#include "server/call.h"

namespace gpulane::server {

using StreamReactor = grpc::ServerBidiReactor<v1::RunStreamRequest, v1::RunStreamResponse>;

// Serves one RunStream. The reactor deletes itself.
StreamReactor* StartStreamCall(const Host& host, grpc::CallbackServerContext& context);

}  // namespace gpulane::server
