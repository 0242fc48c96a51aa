#pragma once

#include "grpc/reflection/v1/reflection.pb.h"
#include "grpcpp/support/server_callback.h"
#include "server/rpc/rpc_call.h"

namespace gpulane::server {

using ReflectionResponse = grpc::reflection::v1::ServerReflectionResponse;
using ReflectionReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, ReflectionResponse>;

// Serves one stream of server reflection. gRPC's own service would take a thread for each, and
// parse any message from anyone. The reactor deletes itself.
ReflectionReactor* StartReflection(std::unique_ptr<RpcCall> call);

}  // namespace gpulane::server
