#pragma once

#include "grpcpp/support/server_callback.h"
#include "server/rpc/rpc_call.h"

namespace gpulane::server {

using StreamReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, v1::RunStreamResponse>;

// Checks that a header comes first, and then only chunks. `has_header` starts out false.
absl::Status CheckOrder(const v1::RunStreamRequest& message, bool& has_header);

// Serves one RunStream. The reactor deletes itself.
StreamReactor* StartStreamCall(std::unique_ptr<RpcCall> call);

}  // namespace gpulane::server
