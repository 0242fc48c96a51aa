#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "server/security/peer.h"
#include "server/security/token_file.h"

namespace gpulane::server {

// Tells who makes a call. Safe from any thread.
class Authenticator {
 public:
  // With `tokens`, every call needs one of them or a certificate.
  Authenticator(std::unique_ptr<TokenFile> tokens, bool certificates,
                std::vector<std::string> operators = {})
      : tokens_(std::move(tokens)), certificates_(certificates), operators_(std::move(operators)) {}

  // The name in the caller's token, or else in its certificate. Empty for one that needs neither.
  absl::StatusOr<std::string> Identify(const Peer& peer) const;

  // Whether that caller, of that identity, may see and stop everyone's work.
  bool IsOperator(const Peer& peer, std::string_view identity) const;

 private:
  // A connection can outlast its certificate.
  bool HasExpired(std::string_view certificate) const;

  const std::unique_ptr<TokenFile> tokens_;
  const bool certificates_;
  const std::vector<std::string> operators_;

  // Parsing a certificate takes longer than a small call.
  mutable Mutex mutex_;
  mutable absl::flat_hash_map<std::string, absl::Time> expiries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::server
