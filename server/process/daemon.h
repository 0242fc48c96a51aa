#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "grpcpp/server.h"
#include "server/process/probe_server.h"
#include "server/rpc/handlers/service.h"

namespace gpulane::server {

// The gRPC server in front of a Runtime, with health, reflection and metrics. Safe from any thread.
class Daemon {
 public:
  // What can be checked of the options before any device is opened.
  static absl::Status Check(const DaemonOptions& options);

  // Serving when it returns. `runtime` must outlive it.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(Runtime& runtime,
                                                       const DaemonOptions& options);

  // Ends the calls that are left.
  ~Daemon();

  // Turns unhealthy, takes no more work, and ends flows.
  void Drain();

  // Whether no call is under way, and no caller is likely to come for the results of one.
  bool Drained() const;

  // Turns unhealthy and ends all calls, because the process cannot use a device again. It does this
  // by itself when a call meets such a fault.
  void Fail(const absl::Status& fault);

  // The first of those, or OK.
  absl::Status fault() const;

  // Where it listens, with the real ports. The others are empty unless they were asked for.
  const std::vector<std::string>& addresses() const { return addresses_; }
  const std::string& metrics_address() const { return metrics_address_; }
  const std::string& health_address() const { return health_address_; }

 private:
  Daemon(Runtime& runtime, const DaemonOptions& options);

  absl::Status CreateState();
  absl::Status Listen();
  void MarkUnhealthy();

  ServerState state_;
  Service service_{state_};
  std::vector<std::string> addresses_;
  std::string metrics_address_;
  std::string health_address_;

  // Listen() sets the servers under it, since the first call may come before it has. After that
  // they never change.
  mutable Mutex mutex_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<ProbeServer> probes_;
  absl::Status fault_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::server
