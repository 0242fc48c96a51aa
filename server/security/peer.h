// What a call says of where it comes from.
#pragma once

#include <string_view>

#include "grpcpp/server_context.h"

namespace gpulane::server {

// The first value of a call's header. Empty if it has none.
std::string_view HeaderOf(const grpc::CallbackServerContext& context, std::string_view name);

// Of an address as gRPC names a call's peer.
bool IsLocalPeer(std::string_view peer);

// Whether a call comes from this host, and not through a proxy that says otherwise.
bool ComesFromThisHost(const grpc::CallbackServerContext& context);

}  // namespace gpulane::server
