#pragma once

#include <memory>

#include "server/regions/local_socket.h"
#include "server/rpc/call.h"

namespace gpulane::server {

// Serves an Exchange in frames on a Unix socket, as `peer`'s, and returns when that has ended.
// OpenLocalExchangeResponse in proto/gpulane/v1/service.proto has the protocol.
absl::Status ServeLocalExchange(const ServerState& state, const std::shared_ptr<const Peer>& asker,
                                const LocalSocket::Connection& connection);

}  // namespace gpulane::server
