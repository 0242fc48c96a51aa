#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gpu/runtime/runtime.h"
#include "grpcpp/server.h"
#include "server/service.h"

namespace gpulane::server {

struct DaemonOptions {
  // HOST:PORT or unix:PATH. Port 0 takes any free one.
  std::vector<std::string> listen = {"127.0.0.1:7450"};
  // Allows addresses that other hosts can reach.
  bool insecure = false;
  int64_t max_message_bytes = kGiB;
  int64_t reply_bytes = 8 * kGiB;
  int64_t region_bytes = 4 * kGiB;
  int64_t array_expiry_seconds = 3600;
};

// The gRPC server in front of a Runtime, with health and reflection.
class Daemon {
 public:
  // Serving when it returns. `runtime` must outlive it. `on_fault` is as Host's.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(
      Runtime& runtime, const DaemonOptions& options,
      std::function<void(const absl::Status&)> on_fault);

  // Takes no more calls, gives those in progress a few seconds, and cancels the rest.
  ~Daemon();

  // Where it listens, with the real ports.
  const std::vector<std::string>& addresses() const { return addresses_; }

 private:
  explicit Daemon(Host host) : service_(std::move(host)) {}

  Service service_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::string> addresses_;
};

}  // namespace gpulane::server
