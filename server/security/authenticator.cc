#include "server/security/authenticator.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "grpc/grpc_security_constants.h"
#include "server/security/peer.h"
#include "server/security/tls.h"

namespace gpulane::server {
namespace {

absl::StatusOr<std::string> NameInCertificate(const grpc::AuthContext& connection) {
  // A SPIFFE id, the common name, or any other name.
  for (const char* property : {GRPC_PEER_SPIFFE_ID_PROPERTY_NAME, GRPC_X509_CN_PROPERTY_NAME,
                               GRPC_X509_SAN_PROPERTY_NAME}) {
    for (const grpc::string_ref& name : connection.FindPropertyValues(property)) {
      if (!name.empty()) return std::string(name.begin(), name.end());
    }
  }
  return absl::UnauthenticatedError(
      "the certificate has neither a common name nor an alternative one");
}

}  // namespace

absl::StatusOr<std::string> Authenticator::Identify(
    const grpc::CallbackServerContext& context) const {
  if (const std::string_view header = tokens_ ? HeaderOf(context, "authorization") : "";
      !header.empty()) {
    constexpr std::string_view kScheme = "Bearer ";
    if (!absl::StartsWithIgnoreCase(header, kScheme))
      return absl::UnauthenticatedError("the header \"authorization\" must be \"Bearer TOKEN\"");
    return tokens_->NameOf(absl::StripAsciiWhitespace(header.substr(kScheme.size())));
  }
  if (const auto connection = certificates_ ? context.auth_context() : nullptr) {
    for (const grpc::string_ref& pem :
         connection->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME)) {
      if (HasExpired({pem.data(), pem.size()}))
        return absl::UnauthenticatedError("the certificate has expired");
      return NameInCertificate(*connection);
    }
  }
  // With certificates alone, only a Unix socket lets a caller get this far.
  if (!tokens_) return "";
  return absl::UnauthenticatedError(
      absl::StrCat("this daemon needs a token, in the header \"authorization: Bearer TOKEN\"",
                   certificates_ ? ", or a client certificate" : ""));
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
