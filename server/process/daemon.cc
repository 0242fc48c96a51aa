#include "server/process/daemon.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <thread>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/loopback.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server_builder.h"
#include "server/process/listen_address.h"
#include "server/process/readings.h"

namespace gpulane::server {
namespace {

using namespace std::chrono_literals;

// How long after its call a caller may take to begin to download what that stored.
constexpr auto kLinger = 1s;
// How long calls that are told to end get to do so, and then their last messages to leave.
constexpr auto kGrace = 1s;

constexpr int kReadAheadBytes = 8 * kMiB;
constexpr int kMaxFrameBytes = 4 * kMiB;
constexpr int kMaxCallsPerConnection = 1024;

std::string NewDaemonId() {
  return absl::StrFormat("%016x", absl::Uniform<uint64_t>(absl::BitGen()));
}

// gRPC receives a message before admission sees it, so it needs bounds of its own.
void LimitHostMemory(grpc::ServerBuilder& builder, const DaemonOptions& options) {
  // Up to twice the limit, the refusal is ours, which can name the flag and the way out.
  const int64_t received = std::max(2 * options.max_message_bytes, 4 * kMiB);
  builder.SetMaxReceiveMessageSize(
      static_cast<int>(std::min<int64_t>(received, std::numeric_limits<int>::max())));
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(options.network_bytes));
  // A small message could unpack to any size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // Left to itself, it lets each call buffer more and more that nobody has asked for yet.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kReadAheadBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kMaxFrameBytes);
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, options.max_connections);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
}

// Drops connections that never begin, lie unused, have grown old or have lost their other end.
void LimitConnections(grpc::ServerBuilder& builder, const DaemonOptions& options) {
  const auto limit = [&](const char* name, Clock::duration time) {
    if (time <= 0s) return;
    builder.AddChannelArgument(name, static_cast<int>(std::clamp<int64_t>(
                                         time / 1ms, 1, std::numeric_limits<int>::max())));
  };
  limit(GRPC_ARG_MAX_CONNECTION_IDLE_MS, options.connection_idle_timeout);
  // Calls on an old connection go on.
  limit(GRPC_ARG_MAX_CONNECTION_AGE_MS, options.ConnectionAge());
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 300'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 300'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
}

absl::StatusOr<std::unique_ptr<TokenFile>> OpenTokens(const std::string& path,
                                                      TokenFile::OnReload on_reload) {
  if (path.empty()) return nullptr;
  return Within("--token-file " + Quote(path), TokenFile::Open(path, std::move(on_reload)));
}

}  // namespace

absl::Status Daemon::Check(const DaemonOptions& options) {
  RETURN_IF_ERROR(CheckListenAddresses(options));
  if (!options.tls.certificate.empty()) RETURN_IF_ERROR(CheckTlsFiles(options.tls).status());
  if (!options.operators.empty() && options.token_file.empty() && options.tls.client_ca.empty()) {
    return InvalidArgument(
        "--operator names callers by their credentials, so it needs --token-file or "
        "--tls-client-ca; without those, root and this user are operators on a --listen unix:PATH");
  }
  if (std::ranges::count(options.operators, "") > 0)
    return InvalidArgument("--operator: the name is empty");
  if (options.network_bytes < 2 * options.max_message_bytes)
    return InvalidArgument("--network-memory must be at least twice --max-message-size");
  return OpenTokens(options.token_file, [](const absl::Status&) {}).status();
}

Daemon::Daemon(Runtime& runtime, const DaemonOptions& options)
    : state_{runtime, options, NewDaemonId(), [this](const absl::Status& fault) { Fail(fault); }} {}

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(Runtime& runtime,
                                                      const DaemonOptions& options) {
  RETURN_IF_ERROR(Check(options));
  std::unique_ptr<Daemon> daemon(new Daemon(runtime, options));
  RETURN_IF_ERROR(daemon->CreateState());
  RETURN_IF_ERROR(daemon->Listen());
  RETURN_IF_ERROR(ShareSockets(options));
  return daemon;
}

absl::Status Daemon::CreateState() {
  const DaemonOptions& options = state_.options;
  const int share = state_.runtime.options().queue.caller_share;
  const auto on_reload = [this](const absl::Status& status) {
    state_.log->Write(
        status.ok() ? LogLine("info", "tokens_reloaded")
                    : LogLine("error", "tokens_not_reloaded").Add("message", status.message()));
  };
  ASSIGN_OR_RETURN(auto tokens, OpenTokens(options.token_file, on_reload));
  state_.authenticator = std::make_unique<Authenticator>(
      std::move(tokens), !options.tls.client_ca.empty(), options.operators);
  state_.replies = std::make_shared<ReplyBudget>(options.reply_bytes, share);
  state_.arrays = std::make_unique<ArrayStore>(options.store, share);
  state_.regions = std::make_unique<RegionServer>(state_.runtime, options.regions);
  state_.calls = std::make_unique<CallRegistry>(options.max_calls, options.max_streams,
                                                options.max_connections, share);
  if (options.regions.bytes > 0) {
    ASSIGN_OR_RETURN(state_.local_socket, LocalSocket::Start());
  }
  if (options.metrics_listen.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(
      state_.metrics,
      Within("--metrics-listen " + Quote(options.metrics_listen),
             Metrics::Serve(options.metrics_listen, [this] { return TakeReadings(state_); })));
  metrics_address_ = WithPort(options.metrics_listen, state_.metrics->port());
  return absl::OkStatus();
}

absl::Status Daemon::Listen() {
  const DaemonOptions& options = state_.options;
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  builder.RegisterService(&service_);
  builder.experimental().EnableCallMetricRecording(state_.load->recorder());
  LimitHostMemory(builder, options);
  LimitConnections(builder, options);
  // Or two daemons would share a port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);

  std::vector<int> ports(options.listen.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const bool plain =
        options.tls.certificate.empty() || options.listen[i].starts_with(kUnixScheme);
    builder.AddListeningPort(options.listen[i],
                             plain ? grpc::InsecureServerCredentials()
                                   : TlsCredentials(options.tls, !options.token_file.empty()),
                             &ports[i]);
  }
  std::promise<std::vector<int>> tcp_ports;
  state_.ports = tcp_ports.get_future();
  // The very first call may meet a fault.
  const MutexLock lock(mutex_);
  // Unix sockets are their owner's alone.
  const mode_t mask = umask(S_IRWXG | S_IRWXO);
  server_ = builder.BuildAndStart();
  umask(mask);
  // gRPC gives a Unix socket the port 1, to which nothing is connected.
  tcp_ports.set_value(ports);
  if (!server_) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot listen on ", absl::StrJoin(options.listen, ", "), ": in use, or not this host's"));
  }
  server_->GetHealthCheckService()->SetServingStatus(std::string(kServiceName), true);
  for (size_t i = 0; i < ports.size(); ++i)
    addresses_.push_back(WithPort(options.listen[i], ports[i]));
  if (options.health_listen.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(probes_,
                   Within("--health-listen " + Quote(options.health_listen),
                          ProbeServer::Start(options.health_listen, std::string(kServiceName))));
  health_address_ = WithPort(options.health_listen, probes_->port());
  return absl::OkStatus();
}

void Daemon::MarkUnhealthy() {
  server_->GetHealthCheckService()->Shutdown();
  if (probes_) probes_->Fail();
}

Daemon::~Daemon() {
  if (!server_) return;
  MarkUnhealthy();
  state_.calls->Close(Draining());
  const Clock::time_point end = Clock::now() + kGrace;
  while (!state_.calls->counts().idle() && Clock::now() < end) std::this_thread::sleep_for(10ms);
  server_->Shutdown(std::chrono::system_clock::now() + kGrace);
}

void Daemon::Drain() {
  MarkUnhealthy();
  state_.calls->Drain();
}

bool Daemon::Drained() const {
  const CallRegistry::Counts counts = state_.calls->counts();
  return counts.idle() &&
         (state_.arrays->size() == 0 || Clock::now() > counts.last_active + kLinger);
}

void Daemon::Fail(const absl::Status& fault) {
  const MutexLock lock(mutex_);
  if (!fault_.ok()) return;
  fault_ = fault;
  MarkUnhealthy();
  state_.calls->Close(fault);
  state_.log->Write(LogLine("error", "device_fault").Add("message", fault.message()));
}

absl::Status Daemon::fault() const {
  const MutexLock lock(mutex_);
  return fault_;
}

}  // namespace gpulane::server
