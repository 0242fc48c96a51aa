#include "server/security/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <ctime>

#include "absl/cleanup/cleanup.h"
#include "base/quote.h"
#include "base/small_file.h"

namespace gpulane::server {
namespace {

constexpr unsigned kReloadSeconds = 1;

template <typename T>
using PemReader = T* (*)(BIO*, T**, pem_password_cb*, void*);

// The first thing of its kind, or null.
template <typename T>
std::shared_ptr<T> ParsePem(std::string_view text, PemReader<T> read, void (*release)(T*)) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  const std::shared_ptr<BIO> source(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
                                    BIO_free);
  // Or OpenSSL would ask the terminal for a passphrase.
  return {read(source.get(), nullptr, [](char*, int, int, void*) { return 0; }, nullptr), release};
}

template <typename T>
absl::StatusOr<std::shared_ptr<T>> ReadPem(std::string_view flag, const std::string& path,
                                           std::string_view kind, PemReader<T> read,
                                           void (*release)(T*)) {
  const std::string where = absl::StrCat(flag, " ", Quote(path));
  ASSIGN_OR_RETURN(const std::string text, Within(where, ReadSmallFile(path)));
  if (std::shared_ptr<T> found = ParsePem(text, read, release)) return found;
  return InvalidArgument(where, ": the file has no ", kind, " in PEM");
}

absl::Time EndOf(const X509& certificate) {
  std::tm end = {};
  ASN1_TIME_to_tm(X509_get0_notAfter(&certificate), &end);
  return absl::FromTM(end, absl::UTCTimeZone());
}

}  // namespace

absl::StatusOr<absl::Time> CheckTlsFiles(const TlsFiles& files) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  ASSIGN_OR_RETURN(const auto certificate, ReadPem("--tls-cert", files.certificate, "certificate",
                                                   PEM_read_bio_X509, X509_free));
  ASSIGN_OR_RETURN(const auto key, ReadPem("--tls-key", files.key, "unencrypted key",
                                           PEM_read_bio_PrivateKey, EVP_PKEY_free));
  if (X509_check_private_key(certificate.get(), key.get()) != 1)
    return InvalidArgument("--tls-key is not the key of the first certificate in --tls-cert");
  if (!files.client_ca.empty()) {
    RETURN_IF_ERROR(
        ReadPem("--tls-client-ca", files.client_ca, "certificate", PEM_read_bio_X509, X509_free)
            .status());
  }
  return EndOf(*certificate);
}

absl::Time ExpiryOf(std::string_view certificate) {
  const auto parsed = ParsePem(certificate, PEM_read_bio_X509, X509_free);
  return parsed ? EndOf(*parsed) : absl::InfinitePast();
}

std::shared_ptr<grpc::ServerCredentials> TlsCredentials(const TlsFiles& files, bool or_token) {
  namespace tls = grpc::experimental;
  tls::TlsServerCredentialsOptions options(std::make_shared<tls::FileWatcherCertificateProvider>(
      files.key, files.certificate, files.client_ca, kReloadSeconds));
  options.watch_identity_key_cert_pairs();
  if (!files.client_ca.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(or_token
                                      ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                                      : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return tls::TlsServerCredentials(options);
}

}  // namespace gpulane::server
