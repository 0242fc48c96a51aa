#include "server/security/local_peers.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <limits>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/abstract_address.h"
#include "base/descriptor.h"
#include "base/token.h"

namespace gpulane::server {
namespace {

// A caller can bind its socket to any name, but cannot guess one that begins with this.
const std::string& NamePrefix() {
  static const absl::NoDestructor<std::string> prefix(NewToken() + ".");
  return *prefix;
}

// PREFIX.UID.PID.INODE, or PREFIX.unknown.INODE. The inode tells connections apart.
std::string NameFor(int socket) {
  struct stat facts = {};
  fstat(socket, &facts);
  const std::optional<LocalProcess> process = ProcessBehind(socket);
  const std::string who = process ? absl::StrCat(process->uid, ".", process->pid) : "unknown";
  return absl::StrCat(NamePrefix(), who, ".", facts.st_ino);
}

// In a user namespace, the kernel gives one number to all the users that are not mapped into it.
bool IsOneUser(uid_t uid) {
  static const std::optional<uid_t> unmapped = []() -> std::optional<uid_t> {
    uid_t inside = 0, outside = 0, count = 0, overflow = 65534;
    std::ifstream("/proc/self/uid_map") >> inside >> outside >> count;
    if (count == std::numeric_limits<uid_t>::max()) return std::nullopt;
    std::ifstream("/proc/sys/kernel/overflowuid") >> overflow;
    return overflow;
  }();
  return uid != unmapped;
}

struct Endpoint {
  std::string host;
  int port = 0;
};

// From such as "0100007F:1D1A". The address is in words of 32 bits, each as this host reads it.
Endpoint ParseEndpoint(std::string_view text) {
  constexpr size_t kDigits = 8;
  const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(text, ':');
  Endpoint endpoint;
  std::array<uint32_t, 4> words = {};
  const size_t count = std::min(parts.first.size() / kDigits, words.size());
  for (size_t i = 0; i < count; ++i) {
    if (!absl::SimpleHexAtoi(parts.first.substr(i * kDigits, kDigits), &words[i])) return {};
  }
  if (!absl::SimpleHexAtoi(parts.second, &endpoint.port)) return {};
  // gRPC names an IPv4 address as such, also if it is mapped into IPv6.
  const bool mapped = count == 4 && words[0] == 0 && words[1] == 0 && words[2] == htonl(0xFFFF);
  const bool v4 = count == 1 || mapped;
  std::array<char, INET6_ADDRSTRLEN> host = {};
  inet_ntop(v4 ? AF_INET : AF_INET6, &words[mapped ? 3 : 0], host.data(), host.size());
  endpoint.host = v4 ? host.data() : absl::StrCat("[", host.data(), "]");
  return endpoint;
}

}  // namespace

std::optional<LocalProcess> ProcessBehind(int socket) {
  ucred credentials = {};
  socklen_t size = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0 ||
      !IsOneUser(credentials.uid))
    return std::nullopt;
  return LocalProcess{credentials.uid, credentials.pid};
}

std::optional<LocalProcess> ProcessNamedBy(std::string_view peer) {
  if (!absl::ConsumePrefix(&peer, "unix-abstract:") || !absl::ConsumePrefix(&peer, NamePrefix()))
    return std::nullopt;
  const std::pair<std::string_view, std::string_view> numbers = absl::StrSplit(peer, '.');
  LocalProcess process;
  const bool parsed = absl::SimpleAtoi(numbers.first, &process.uid) &&
                      absl::SimpleAtoi(numbers.second, &process.pid);
  return parsed ? std::optional(process) : std::nullopt;
}

std::string HostAndPortOf(std::string_view peer) {
  return absl::StrReplaceAll(peer, {{"ipv4:", ""}, {"ipv6:", ""}, {"%5B", "["}, {"%5D", "]"}});
}

absl::flat_hash_map<std::string, uid_t> UsersConnectedTo(std::span<const int> ports) {
  enum Column : uint8_t { kLocal = 1, kRemote = 2, kState = 3, kUid = 7, kInode = 9 };
  absl::flat_hash_map<std::string, uid_t> users;
  std::vector<std::string> ambiguous;
  for (const char* path : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string line; std::getline(table, line);) {
      const std::vector<std::string_view> row = absl::StrSplit(line, ' ', absl::SkipEmpty());
      int state = 0;
      uid_t uid = 0;
      // A socket that has been closed has no inode, and shows as root's.
      if (row.size() <= kInode || row[kInode] == "0" || !absl::SimpleAtoi(row[kUid], &uid) ||
          !IsOneUser(uid) || !absl::SimpleHexAtoi(row[kState], &state) ||
          state != TCP_ESTABLISHED ||
          std::ranges::count(ports, ParseEndpoint(row[kRemote]).port) == 0)
        continue;
      const Endpoint local = ParseEndpoint(row[kLocal]);
      const auto known = users.try_emplace(absl::StrCat(local.host, ":", local.port), uid).first;
      if (known->second != uid) ambiguous.push_back(known->first);
    }
  }
  for (const std::string& address : ambiguous) users.erase(address);
  return users;
}

std::string NameOfUser(uid_t uid) {
  passwd entry = {};
  passwd* found = nullptr;
  std::array<char, 4096> text;
  getpwuid_r(uid, &entry, text.data(), text.size(), &found);
  return found != nullptr ? found->pw_name : "";
}

std::string NameOfProcess(pid_t pid) {
  std::string name;
  std::getline(std::ifstream(absl::StrCat("/proc/", pid, "/comm")), name);
  return name;
}

}  // namespace gpulane::server

// gRPC tells a handler nothing of a connection but its peer's address, which it gets from this
// function as it accepts that. So this takes the place of the C library's, and gives the peer of a
// Unix socket a name that holds its credentials. If gRPC came to do without it, such callers would
// be unknown, and none of them an operator.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getpeername(int socket, sockaddr* address, socklen_t* size) noexcept {
  const socklen_t room = *size;
  if (syscall(SYS_getpeername, socket, address, size) != 0) return -1;
  if (room < sizeof(sockaddr_un) || address->sa_family != AF_UNIX) return 0;
  const gpulane::AbstractAddress named(gpulane::server::NameFor(socket));
  std::memcpy(address, named.get(), sizeof(sockaddr_un));
  *size = named.size();
  return 0;
}
