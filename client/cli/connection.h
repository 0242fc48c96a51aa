#pragma once

#include <memory>

#include "client/cli/arguments.h"
#include "client/private_daemon.h"

namespace gpulane::cli {

struct Connection {
  // Null if the daemon was already running.
  std::unique_ptr<PrivateDaemon> daemon;
  Client client;
};

// To the server named, or else the one at the default address, or else (unless --no-spawn) a
// private one.
absl::StatusOr<Connection> Connect(const Arguments& arguments);

}  // namespace gpulane::cli
