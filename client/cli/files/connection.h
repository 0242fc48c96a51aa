#pragma once

#include <memory>

#include "absl/strings/match.h"
#include "client/cli/args/arguments.h"
#include "client/private_daemon.h"

namespace gpulane::cli {

struct Connection {
  // Null if the daemon was already running.
  std::unique_ptr<PrivateDaemon> daemon;
  Client client;
  std::string address;
  Credentials credentials;
};

// To the server named, or else the one at the default address, or else (unless --no-spawn) a
// private one.
absl::StatusOr<Connection> Connect(const Arguments& arguments);

// `result`, with a passed deadline put in the flag's terms.
template <typename T>
absl::StatusOr<T> Explained(const Arguments& arguments, absl::StatusOr<T> result) {
  // The daemon's own timeouts name their flags.
  if (!absl::IsDeadlineExceeded(result.status()) ||
      absl::StrContains(result.status().message(), "(--"))
    return result;
  return absl::DeadlineExceededError("the call took longer than --timeout " +
                                     absl::FormatDuration(arguments.call.timeout));
}

// How long to wait for the answer to a question about the daemon, which should never hang.
absl::Duration QueryTimeout(const Arguments& arguments);

}  // namespace gpulane::cli
