#include "client/rpc/daemon.h"

#include <set>
#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace gpulane::client {

Daemon::Daemon(ChannelFactory factory, bool on_this_host)
    : factory_(std::move(factory)), exchanges_(on_this_host) {
  for (int i = 0; i < kParallel; ++i)
    stubs_.push_back(std::make_unique<Stub>(channels_.emplace_back(factory_.Make())));
}

grpc_connectivity_state Daemon::Await(absl::Time deadline) const {
  while (true) {
    const grpc_connectivity_state state = channel()->GetState(/*try_to_connect=*/true);
    const bool settled = state != GRPC_CHANNEL_IDLE && state != GRPC_CHANNEL_CONNECTING;
    if (settled || absl::Now() >= deadline) return state;
    channel()->WaitForStateChange(state, absl::ToChronoTime(deadline));
  }
}

absl::StatusOr<bool> Daemon::Serving(absl::Time deadline, const std::stop_token& stop) const {
  namespace health = grpc::health::v1;
  health::HealthCheckRequest request;
  request.set_service(v1::GpuLaneService::service_full_name());
  health::Health::Stub checks(channel());
  ASSIGN_OR_RETURN(const auto answer,
                   CallUnary(checks, &health::Health::Stub::Check, request, deadline, stop));
  return answer.status() == health::HealthCheckResponse::SERVING;
}

absl::Status Daemon::CheckSingleDaemon(absl::Time deadline, bool afresh) {
  const MutexLock lock(mutex_);
  if (!factory_.balanced() && (afresh || absl::Now() > ask_again_)) {
    std::set<std::string> seen;
    for (int i = 0; i < Exchanges::kProbes && seen.size() < 2; ++i) {
      const MutexUnlock unlock(mutex_);
      const auto answer = ListDevices(deadline);
      // The job itself will meet whatever is wrong.
      if (!answer.ok()) return absl::OkStatus();
      seen.insert(answer->daemon_id());
    }
    single_daemon_ = seen.size() == 1;
    // It may have been one daemon that restarted.
    ask_again_ = single_daemon_ ? absl::InfiniteFuture() : absl::Now() + absl::Seconds(10);
  }
  if (single_daemon_ && !factory_.balanced()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(address(),
                   " spreads calls over several daemons, but stored arrays, shared memory and "
                   "parallel ranges need one; give the daemons' own addresses"));
}

absl::StatusOr<v1::ListDevicesResponse> Daemon::ListDevices(absl::Time deadline) {
  ASSIGN_OR_RETURN(auto answer, CallUnary(stub(), &Stub::ListDevices, {}, deadline));
  revision_ = answer.revision();
  return answer;
}

absl::Status Daemon::CheckRevision(const Requirement& needed, absl::Time deadline) {
  if (needed.IsMetBy(revision_)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto answer, ListDevices(deadline));
  return needed.IsMetBy(answer.revision()) ? absl::OkStatus()
                                           : needed.Refusal(address(), answer.server_version());
}

absl::StatusOr<v1::ListArraysResponse> Daemon::ListArrays(const std::string& handle,
                                                          absl::Time deadline) const {
  v1::ListArraysRequest request;
  request.set_handle(handle);
  return CallUnary(stub(), &Stub::ListArrays, request, deadline);
}

absl::StatusOr<std::shared_ptr<SharedRegion>> Daemon::OpenRegion(int64_t bytes, absl::Time deadline,
                                                                 LocalSocket::InChild in_child) {
  {
    const MutexLock lock(mutex_);
    RETURN_IF_ERROR(sharing_error_);
  }
  v1::OpenRegionRequest request;
  request.set_bytes(bytes);
  ASSIGN_OR_RETURN(const v1::OpenRegionResponse offer,
                   CallUnary(stub(), &Stub::OpenRegion, request, deadline));
  absl::StatusOr<std::shared_ptr<SharedRegion>> region =
      SharedRegion::Fetch(offer, bytes, deadline, in_child);

  const MutexLock lock(mutex_);
  if (absl::IsFailedPrecondition(region.status())) sharing_error_ = region.status();
  std::erase_if(regions_, [](const auto& each) { return each.expired(); });
  if (region.ok()) regions_.push_back(*region);
  return region;
}

absl::StatusOr<std::shared_ptr<SharedRegion>> Daemon::TakeStagingRegion(absl::Time deadline) {
  {
    const MutexLock lock(mutex_);
    std::shared_ptr<SharedRegion> idle = std::move(idle_staging_);
    if (idle != nullptr && idle->Alive()) return idle;
  }
  return OpenRegion(kParallel * kStagingBytes, deadline, LocalSocket::InChild::kClosed);
}

void Daemon::ReturnStagingRegion(std::shared_ptr<SharedRegion> staging) {
  const MutexLock lock(mutex_);
  idle_staging_.swap(staging);
}

absl::StatusOr<std::shared_ptr<SharedRegion>> Daemon::OpenCallersRegion(int64_t bytes,
                                                                        absl::Time deadline) {
  const auto open = [&] { return OpenRegion(bytes, deadline, LocalSocket::InChild::kKept); };
  auto region = open();
  if (!absl::IsResourceExhausted(region.status()) || !exchanges_.arena().Forget()) return region;
  // The daemon takes a moment to unpin that.
  for (absl::Duration pause = absl::Milliseconds(10);
       pause < absl::Seconds(1) && absl::IsResourceExhausted(region.status()); pause *= 3) {
    absl::SleepFor(std::min(pause, deadline - absl::Now()));
    region = open();
  }
  return region;
}

absl::StatusOr<std::unique_ptr<LocalConnection>> Daemon::Connection(const WaitLimit& limit) {
  if (auto idle = exchanges_.TakeConnection()) return idle;
  const auto open = [&]() -> absl::StatusOr<std::unique_ptr<LocalConnection>> {
    ASSIGN_OR_RETURN(const auto offer,
                     CallUnary(stub(), &Stub::OpenLocalExchange, {}, limit.deadline, limit.stop));
    RETURN_IF_ERROR(CheckSingleDaemon(limit.deadline));
    exchanges_.arena().ForgetIfLost();
    return LocalConnection::Open(offer, limit);
  };
  absl::StatusOr<std::unique_ptr<LocalConnection>> connection = open();
  if (IsDenied(connection.status())) return NoExchange(connection.status());
  return connection;
}

std::optional<v1::RegionSpan> Daemon::SpanOf(std::span<const char> bytes) {
  const MutexLock lock(mutex_);
  for (const auto& each : regions_) {
    const std::shared_ptr<SharedRegion> region = each.lock();
    if (region != nullptr && region->Holds(bytes) && region->Alive()) return region->SpanOf(bytes);
  }
  return std::nullopt;
}

}  // namespace gpulane::client
