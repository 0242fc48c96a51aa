#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "server/rpc/options.h"

namespace gpulane::server {

// Refuses an address that is malformed, one that other hosts could reach unguarded, and a Unix
// socket that is in use.
absl::Status CheckListenAddresses(const DaemonOptions& options);

// Lets the members of --socket-group use the Unix sockets, once those exist.
absl::Status ShareSockets(const DaemonOptions& options);

// `address`, with the port that it was given if it asked for any (port 0).
std::string WithPort(std::string_view address, int port);

}  // namespace gpulane::server
