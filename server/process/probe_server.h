#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "grpcpp/generic/callback_generic_service.h"
#include "grpcpp/server.h"

namespace gpulane::server {

// Answers health checks and nothing else, without TLS, which the probes of Kubernetes and Traefik
// cannot use. It says SERVING until Fail().
class ProbeServer {
 public:
  static absl::StatusOr<std::unique_ptr<ProbeServer>> Start(const std::string& address,
                                                            const std::string& service);
  ~ProbeServer();

  int port() const { return port_; }

  void Fail() { server_->GetHealthCheckService()->Shutdown(); }

 private:
  // gRPC starts no server without a service. This one refuses every call.
  grpc::CallbackGenericService refuser_;
  std::unique_ptr<grpc::Server> server_;
  int port_ = 0;
};

}  // namespace gpulane::server
