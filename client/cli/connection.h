#pragma once

#include <memory>

#include "client/cli/arguments.h"
#include "client/private_daemon.h"

namespace gpulane::cli {

struct Connection {
  // Null if the daemon was already running.
  std::unique_ptr<PrivateDaemon> daemon;
  Client client;
  std::string address;
};

// To the server named, or else the one at the default address, or else (unless --no-spawn) a
// private one.
absl::StatusOr<Connection> Connect(const Arguments& arguments);

// How long to wait for the answer to a question about the daemon, which should never hang.
absl::Duration Patience(const Arguments& arguments);

}  // namespace gpulane::cli
