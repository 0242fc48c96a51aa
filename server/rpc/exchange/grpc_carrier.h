#pragma once

#include "server/rpc/rpc_call.h"

namespace gpulane::server {

using ExchangeReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, v1::ExchangeResponse>;

// Serves one Exchange RPC. The reactor deletes itself.
ExchangeReactor* StartExchange(std::unique_ptr<RpcCall> call);

}  // namespace gpulane::server
