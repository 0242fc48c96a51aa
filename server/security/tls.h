#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grpcpp/security/server_credentials.h"

namespace gpulane::server {

// Paths of PEM files. With no certificate, there is no TLS.
struct TlsFiles {
  std::string certificate;
  std::string key;
  // Those who may sign the callers' certificates. Empty asks for none.
  std::string client_ca;
};

// Checks that the files can be read and belong together, and gives the certificate's end.
absl::StatusOr<absl::Time> CheckTlsFiles(const TlsFiles& files);

// The end of a certificate in PEM. Long past if it cannot be read.
absl::Time ExpiryOf(std::string_view certificate);

// They follow changes to the files. With `or_token`, a caller need not show a certificate.
std::shared_ptr<grpc::ServerCredentials> TlsCredentials(const TlsFiles& files, bool or_token);

}  // namespace gpulane::server
