#include "server/security/authenticator.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/security/tls.h"

namespace gpulane::server {

absl::StatusOr<std::string> Authenticator::Identify(const Peer& peer) const {
  if (const std::string_view header = peer.authorization; tokens_ && !header.empty()) {
    constexpr std::string_view kScheme = "Bearer ";
    if (!absl::StartsWithIgnoreCase(header, kScheme))
      return absl::UnauthenticatedError("the header \"authorization\" must be \"Bearer TOKEN\"");
    return tokens_->NameOf(absl::StripAsciiWhitespace(header.substr(kScheme.size())));
  }
  if (!peer.certificate.empty()) {
    if (HasExpired(peer.certificate))
      return absl::UnauthenticatedError("the certificate has expired");
    if (!peer.certified_name.empty()) return peer.certified_name;
    return absl::UnauthenticatedError(
        "the certificate has neither a common name nor an alternative one");
  }
  // With certificates alone, only a Unix socket lets a caller get this far.
  if (!tokens_) return "";
  return absl::UnauthenticatedError(
      absl::StrCat("this daemon needs a token, in the header \"authorization: Bearer TOKEN\"",
                   certificates_ ? ", or a client certificate" : ""));
}

bool Authenticator::IsOperator(const Peer& peer, std::string_view identity) const {
  if (peer.by_ticket) return false;
  if (tokens_ || certificates_) return std::ranges::count(operators_, identity) > 0;
  return peer.process && (peer.process->uid == 0 || peer.process->uid == geteuid());
}

bool Authenticator::HasExpired(std::string_view certificate) const {
  constexpr size_t kMaxKnown = 4096;
  const MutexLock lock(mutex_);
  if (expiries_.size() > kMaxKnown) expiries_.clear();
  const auto [known, added] = expiries_.try_emplace(certificate);
  if (added) known->second = ExpiryOf(certificate);
  return absl::Now() > known->second;
}

}  // namespace gpulane::server
