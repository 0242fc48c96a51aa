#include "server/process/listen_address.h"

#include <grp.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/descriptor.h"
#include "base/loopback.h"
#include "base/quote.h"
#include "base/status_macros.h"

namespace gpulane::server {
namespace {

// gRPC takes both unix:PATH and unix:///PATH.
std::string_view PathOf(std::string_view after_scheme) {
  return after_scheme.starts_with("///") ? after_scheme.substr(2) : after_scheme;
}

// gRPC would remove a running daemon's socket and take its place, without a word.
absl::Status CheckUnixSocket(std::string_view path) {
  sockaddr_un name = {.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof name.sun_path) {
    return InvalidArgument("a Unix socket's path must have 1 to ", sizeof name.sun_path - 1,
                           " bytes");
  }
  path.copy(name.sun_path, path.size());
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!probe) return absl::ErrnoToStatus(errno, "socket");
  const bool in_use = connect(probe.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) == 0;
  return in_use ? absl::FailedPreconditionError("the socket is in use") : absl::OkStatus();
}

absl::Status CheckHostAndPort(std::string_view address, std::string_view forms) {
  const size_t colon = address.rfind(':');
  const std::string_view digits = address.substr(colon + 1);
  uint32_t port = 0;
  const bool good = colon != std::string_view::npos && colon > 0 &&
                    !address.starts_with(kUnixScheme) && !absl::StrContains(address, ',') &&
                    absl::SimpleAtoi(digits, &port) && port <= 65535;
  return good ? absl::OkStatus() : InvalidArgument("expected ", forms);
}

// gRPC is content with any one of a name's addresses, so two daemons could share "localhost".
absl::Status CheckPortIsFree(std::string_view address) {
  const size_t colon = address.rfind(':');
  const std::string host(address.substr(0, colon));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::string(address.substr(colon + 1)).c_str(), &hints, &found) !=
      0)
    return absl::OkStatus();
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    const Descriptor probe(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(probe.get(), found->ai_addr, found->ai_addrlen) != 0 && errno == EADDRINUSE)
      return absl::FailedPreconditionError("the port is in use");
  }
  return absl::OkStatus();
}

absl::Status CheckListener(std::string_view address, const DaemonOptions& options) {
  if (absl::ConsumePrefix(&address, kUnixScheme)) return CheckUnixSocket(PathOf(address));
  RETURN_IF_ERROR(CheckHostAndPort(address, "HOST:PORT or unix:PATH"));
  const bool guarded = !options.tls.certificate.empty() &&
                       !(options.tls.client_ca.empty() && options.token_file.empty());
  if (guarded || options.insecure || IsOnThisHost(address)) return CheckPortIsFree(address);
  return InvalidArgument(
      "other hosts can reach this address, so it needs --tls-cert and --tls-key, with "
      "--tls-client-ca or "
      "--token-file; --insecure does without");
}

absl::Status CheckMetrics(const DaemonOptions& options) {
  RETURN_IF_ERROR(CheckHostAndPort(options.metrics_listen, "HOST:PORT"));
  if (options.insecure || options.metrics_insecure || IsOnThisHost(options.metrics_listen))
    return absl::OkStatus();
  return InvalidArgument(
      "anyone who can reach this address could read the metrics, with the callers' names; "
      "pass --metrics-insecure to allow that");
}

absl::StatusOr<gid_t> GroupNamed(const std::string& name) {
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  if (gid_t number = 0; absl::SimpleAtoi(name, &number)) return number;
  return InvalidArgument("--socket-group ", Quote(name), ": there is no such group");
}

}  // namespace

absl::Status CheckListenAddresses(const DaemonOptions& options) {
  for (const std::string& address : options.listen)
    RETURN_IF_ERROR(Within("--listen " + Quote(address), CheckListener(address, options)));
  if (!options.socket_group.empty()) {
    RETURN_IF_ERROR(GroupNamed(options.socket_group).status());
    if (std::ranges::none_of(options.listen,
                             [](const auto& each) { return each.starts_with(kUnixScheme); }))
      return InvalidArgument("--socket-group needs a --listen unix:PATH");
  }
  if (!options.health_listen.empty()) {
    RETURN_IF_ERROR(Within("--health-listen " + Quote(options.health_listen),
                           CheckHostAndPort(options.health_listen, "HOST:PORT")));
  }
  if (options.metrics_listen.empty()) return absl::OkStatus();
  return Within("--metrics-listen " + Quote(options.metrics_listen), CheckMetrics(options));
}

absl::Status ShareSockets(const DaemonOptions& options) {
  if (options.socket_group.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const gid_t group, GroupNamed(options.socket_group));
  for (std::string_view address : options.listen) {
    if (!absl::ConsumePrefix(&address, kUnixScheme)) continue;
    const std::string path(PathOf(address));
    if (lchown(path.c_str(), static_cast<uid_t>(-1), group) != 0 || chmod(path.c_str(), 0660) != 0)
      return absl::ErrnoToStatus(errno, "--socket-group " + Quote(options.socket_group));
  }
  return absl::OkStatus();
}

std::string WithPort(std::string_view address, int port) {
  if (address.starts_with(kUnixScheme)) return std::string(address);
  return absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

}  // namespace gpulane::server
