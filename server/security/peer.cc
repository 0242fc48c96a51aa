#include "server/security/peer.h"

#include "base/loopback.h"
#include "grpc/grpc_security_constants.h"

namespace gpulane::server {
namespace {

std::string HeaderOf(const grpc::CallbackServerContext& context, std::string_view name) {
  const auto found = context.client_metadata().find({name.data(), name.size()});
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

// The first value that any of these properties has.
std::string FirstOf(const grpc::AuthContext& connection,
                    std::initializer_list<const char*> properties) {
  for (const char* property : properties) {
    for (const grpc::string_ref& value : connection.FindPropertyValues(property)) {
      if (!value.empty()) return {value.begin(), value.end()};
    }
  }
  return {};
}

}  // namespace

Peer Peer::Of(grpc::CallbackServerContext& context, bool certified) {
  Peer peer{.connection = context.peer(),
            .forwarded = !HeaderOf(context, "x-forwarded-for").empty() ||
                         !HeaderOf(context, "forwarded").empty(),
            .authorization = HeaderOf(context, "authorization"),
            .traceparent = HeaderOf(context, "traceparent")};
  if (!peer.forwarded) peer.process = ProcessNamedBy(peer.connection);
  peer.address = peer.connection.starts_with("unix") ? kUnixScheme : peer.connection;
  if (const auto tls = certified ? context.auth_context() : nullptr) {
    peer.certificate = FirstOf(*tls, {GRPC_X509_PEM_CERT_PROPERTY_NAME});
    peer.certified_name = FirstOf(*tls, {GRPC_PEER_SPIFFE_ID_PROPERTY_NAME,
                                         GRPC_X509_CN_PROPERTY_NAME, GRPC_X509_SAN_PROPERTY_NAME});
  }
  return peer;
}

bool Peer::IsOnThisHost() const {
  return !forwarded && gpulane::IsOnThisHost(HostAndPortOf(address));
}

}  // namespace gpulane::server
