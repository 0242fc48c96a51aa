// What the kernel tells of a caller on this host.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"

namespace gpulane::server {

struct LocalProcess {
  uid_t uid = 0;
  // 0 if it is in a namespace that this process cannot see.
  pid_t pid = 0;
};

// The one that connected to this Unix socket.
std::optional<LocalProcess> ProcessBehind(int socket);

// The same for a call over a Unix socket, from the name that gRPC has for its peer. No other
// connection has that name.
std::optional<LocalProcess> ProcessNamedBy(std::string_view peer);

// An address as gRPC names a peer, as HOST:PORT.
std::string HostAndPortOf(std::string_view peer);

// The users whose TCP sockets on this host are connected to these ports, by each socket's
// HOST:PORT. Slow.
absl::flat_hash_map<std::string, uid_t> UsersConnectedTo(std::span<const int> ports);

// Empty if there is none, or this process may not read it. These can be slow too.
std::string NameOfUser(uid_t uid);
std::string NameOfProcess(pid_t pid);

}  // namespace gpulane::server
