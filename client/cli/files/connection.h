#pragma once

#include <memory>
#include <optional>

#include "base/mutex.h"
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

// The same, but never to a private one, which would hold nothing and run nothing of anyone's.
absl::StatusOr<Connection> ConnectToRunning(Arguments arguments);

// Connects when it is first needed, so that a mistake in the input costs no daemon. Safe from any
// thread.
class LazyConnection {
 public:
  // `arguments` outlive it.
  explicit LazyConnection(const Arguments& arguments) : arguments_(arguments) {}

  // Lives as long as this does.
  absl::StatusOr<const Connection*> Get() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  const Arguments& arguments_;
  Mutex mutex_;
  std::optional<Connection> connection_ ABSL_GUARDED_BY(mutex_);
};

// Plans `request`, as the flags would have it run.
absl::StatusOr<v1::Description> Describe(const Arguments& arguments, LazyConnection& connection,
                                         const Request& request);

// The status of a call that began at `start`, in the flag's terms if --timeout ended it.
absl::Status Explained(const Arguments& arguments, absl::Time start, const absl::Status& status);

// How long to wait for the answer to a question about the daemon, which should never hang.
absl::Duration QueryTimeout(const Arguments& arguments);

}  // namespace gpulane::cli
