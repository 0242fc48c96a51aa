#include "server/listen_address.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "absl/strings/numbers.h"
#include "base/quote.h"
#include "base/status_macros.h"

namespace gpulane::server {
namespace {

constexpr std::string_view kUnix = "unix:";

bool IsLoopback(std::string_view host) {
  in_addr v4;
  if (inet_pton(AF_INET, std::string(host).c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "localhost" || host == "[::1]";
}

// gRPC would remove a running daemon's socket and take its place, without a word.
absl::Status CheckUnixSocket(std::string_view path) {
  sockaddr_un name = {.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof name.sun_path) {
    return InvalidArgument("a Unix socket's path must have 1 to ", sizeof name.sun_path - 1,
                           " bytes");
  }
  path.copy(name.sun_path, path.size());
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (probe < 0) return absl::ErrnoToStatus(errno, "socket");
  const bool in_use = connect(probe, reinterpret_cast<sockaddr*>(&name), sizeof name) == 0;
  close(probe);
  return in_use ? absl::FailedPreconditionError("the socket is in use") : absl::OkStatus();
}

absl::Status Check(std::string_view address, bool insecure) {
  if (address.starts_with(kUnix)) return CheckUnixSocket(address.substr(kUnix.size()));
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string_view::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > 65535) {
    return InvalidArgument("expected HOST:PORT or unix:PATH");
  }
  if (insecure || IsLoopback(address.substr(0, colon))) return absl::OkStatus();
  return InvalidArgument(
      "anyone who can reach this address could use the daemon, unencrypted; "
      "pass --insecure to allow that");
}

}  // namespace

absl::Status CheckListenAddress(std::string_view address, bool insecure) {
  return Within(absl::StrCat("--listen ", Quote(address)), Check(address, insecure));
}

std::string WithPort(std::string_view address, int port) {
  if (address.starts_with(kUnix)) return std::string(address);
  return absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

}  // namespace gpulane::server
