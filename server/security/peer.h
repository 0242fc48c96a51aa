// What a call says of who makes it, and of where it comes from.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "grpcpp/server_context.h"
#include "server/security/local_peers.h"

namespace gpulane::server {

// It can outlive the RPC that it is taken from.
struct Peer {
  // Reads a certificate only if there may be one.
  static Peer Of(grpc::CallbackServerContext& context, bool certified);

  // Whether it is on this host, and does not come through a proxy that says otherwise.
  bool IsOnThisHost() const;

  // As gRPC names it, but "unix:" for all on a Unix socket.
  std::string address;
  // The same for all calls on one connection, and for no others.
  std::string connection;
  bool forwarded = false;
  // Over a Unix socket, the one at its other end, unless that is a proxy.
  std::optional<LocalProcess> process;
  // It is in a local exchange, and all else here is of the call that got the ticket.
  bool by_ticket = false;
  // These headers, or nothing.
  std::string authorization;
  std::string traceparent;
  // The certificate that it showed, as PEM, and the name in that.
  std::string certificate;
  std::string certified_name;
};

}  // namespace gpulane::server
