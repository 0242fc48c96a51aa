#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "grpcpp/server_context.h"
#include "server/security/token_file.h"

namespace gpulane::server {

// The first value of a call's header. Empty if it has none.
std::string_view HeaderOf(const grpc::CallbackServerContext& context, std::string_view name);

// Of an address as gRPC names a call's peer.
bool IsLocalPeer(std::string_view peer);

// Whether a call comes from this host, and not through a proxy that says otherwise.
bool ComesFromThisHost(const grpc::CallbackServerContext& context);

// Tells who makes a call. Safe from any thread.
class Authenticator {
 public:
  // With `tokens`, every call needs one of them or a certificate.
  Authenticator(std::unique_ptr<TokenFile> tokens, bool certificates)
      : tokens_(std::move(tokens)), certificates_(certificates) {}

  // The name in the caller's token, or else in its certificate. Empty for one that needs neither.
  absl::StatusOr<std::string> Identify(const grpc::CallbackServerContext& context) const;

 private:
  // A connection can outlast its certificate.
  bool HasExpired(std::string_view certificate) const;

  const std::unique_ptr<TokenFile> tokens_;
  const bool certificates_;

  // Parsing a certificate takes longer than a small call.
  mutable std::mutex mutex_;
  mutable absl::flat_hash_map<std::string, absl::Time> expiries_;
};

}  // namespace gpulane::server
