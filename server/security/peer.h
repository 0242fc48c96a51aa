// What a call says of who makes it, and of where it comes from.
#pragma once

#include <string>
#include <string_view>

#include "grpcpp/server_context.h"

namespace gpulane::server {

// It can outlive the RPC that it is taken from.
struct Peer {
  // Reads a certificate only if there may be one.
  static Peer Of(grpc::CallbackServerContext& context, bool certified);

  // Whether it is on this host, and does not come through a proxy that says otherwise.
  bool IsOnThisHost() const;

  // As gRPC names it.
  std::string address;
  // The same for all calls on one connection, and for no others.
  std::string connection;
  bool forwarded = false;
  // These headers, or nothing.
  std::string authorization;
  std::string traceparent;
  // The certificate that it showed, as PEM, and the name in that.
  std::string certificate;
  std::string certified_name;
};

// Of an address as gRPC names a call's peer.
bool IsLocalPeer(std::string_view peer);

}  // namespace gpulane::server
