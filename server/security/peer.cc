#include "server/security/peer.h"

#include "absl/strings/str_replace.h"
#include "base/loopback.h"

namespace gpulane::server {

std::string_view HeaderOf(const grpc::CallbackServerContext& context, std::string_view name) {
  const auto found = context.client_metadata().find({name.data(), name.size()});
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

bool IsLocalPeer(std::string_view peer) {
  return IsOnThisHost(
      absl::StrReplaceAll(peer, {{"ipv4:", ""}, {"ipv6:", ""}, {"%5B", "["}, {"%5D", "]"}}));
}

bool ComesFromThisHost(const grpc::CallbackServerContext& context) {
  if (!HeaderOf(context, "x-forwarded-for").empty() || !HeaderOf(context, "forwarded").empty())
    return false;
  return IsLocalPeer(context.peer());
}

}  // namespace gpulane::server
