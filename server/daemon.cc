#include "server/daemon.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server_builder.h"
#include "server/listen_address.h"

namespace gpulane::server {
namespace {

constexpr std::chrono::seconds kDrainTime{10};
constexpr int kReadAheadBytes = 8 * kMiB;
constexpr int kMaxFrameBytes = 4 * kMiB;
constexpr int kMaxConnections = 4096;
constexpr int kMaxCallsPerConnection = 1024;

// gRPC receives and parses a message before admission sees it, so it needs bounds of its own.
void LimitHostMemory(grpc::ServerBuilder& builder, int64_t max_message_bytes, int64_t queue_bytes) {
  // Up to twice the limit, the refusal is ours, which can name the flag and the way out.
  const int64_t received = std::max(2 * max_message_bytes, 4 * kMiB);
  builder.SetMaxReceiveMessageSize(
      static_cast<int>(std::min<int64_t>(received, std::numeric_limits<int>::max())));
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(queue_bytes + 4 * std::max(received, kGiB)));
  // Left to itself, it lets each call buffer more and more that nobody has asked for yet.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kReadAheadBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kMaxFrameBytes);
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, kMaxConnections);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(
    Runtime& runtime, const DaemonOptions& options,
    std::function<void(const absl::Status&)> on_fault) {
  Holdings holdings{
      std::make_unique<ArrayStore>(std::chrono::seconds(options.array_expiry_seconds))};
  ASSIGN_OR_RETURN(holdings.regions, RegionServer::Start(runtime, options.region_bytes));
  std::unique_ptr<Daemon> daemon(new Daemon({runtime, options.max_message_bytes,
                                             std::make_unique<ReplyBudget>(options.reply_bytes),
                                             std::move(holdings), std::move(on_fault)}));

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.RegisterService(&daemon->service_);
  LimitHostMemory(builder, options.max_message_bytes, runtime.options().queue.bytes);
  // Or two daemons would share a port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);

  std::vector<int> ports(options.listen.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    RETURN_IF_ERROR(CheckListenAddress(options.listen[i], options.insecure));
    builder.AddListeningPort(options.listen[i], grpc::InsecureServerCredentials(), &ports[i]);
  }
  // Unix sockets are their owner's alone.
  const mode_t mask = umask(S_IRWXG | S_IRWXO);
  daemon->server_ = builder.BuildAndStart();
  umask(mask);
  if (!daemon->server_) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot listen on ", absl::StrJoin(options.listen, ", "), ": in use, or not this host's"));
  }
  daemon->server_->GetHealthCheckService()->SetServingStatus(
      v1::GpuLaneService::service_full_name(), true);
  for (size_t i = 0; i < ports.size(); ++i) {
    daemon->addresses_.push_back(WithPort(options.listen[i], ports[i]));
  }
  return daemon;
}

Daemon::~Daemon() {
  if (!server_) return;
  server_->GetHealthCheckService()->Shutdown();
  server_->Shutdown(std::chrono::system_clock::now() + kDrainTime);
}

}  // namespace gpulane::server
