#include "server/process/probe_server.h"

#include <chrono>

#include "base/byte_size.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server_builder.h"

namespace gpulane::server {

absl::StatusOr<std::unique_ptr<ProbeServer>> ProbeServer::Start(const std::string& address,
                                                                const std::string& service) {
  auto probes = std::make_unique<ProbeServer>();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  builder.RegisterCallbackGenericService(&probes->refuser_);
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &probes->port_);
  // Anyone may call, so it gets little.
  builder.SetMaxReceiveMessageSize(kKiB);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(64 * kMiB));
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, 256);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 16);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 5'000);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  probes->server_ = builder.BuildAndStart();
  if (!probes->server_) return absl::FailedPreconditionError("in use, or not this host's");
  probes->server_->GetHealthCheckService()->SetServingStatus(service, true);
  return probes;
}

ProbeServer::~ProbeServer() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

}  // namespace gpulane::server
