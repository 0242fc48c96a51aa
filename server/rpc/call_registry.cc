#include "server/rpc/call_registry.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/periodic.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "server/rpc/call.h"

namespace gpulane::server {
namespace {

constexpr std::chrono::milliseconds kCheckPeriod{100};
constexpr int kMinQueries = 256;

absl::Status CheckRoom(const Quota& quota, std::string_view caller, Limit limit,
                       std::string_view what) {
  if (quota.CanBorrow(caller, 1)) return absl::OkStatus();
  return quota.Refuse(limit, 1,
                      Unavailable(kQueueFull, absl::StrCat("the daemon serves at most ",
                                                           quota.limit(), " ", what, " at once")));
}

}  // namespace

absl::Status Draining() {
  return Unavailable(kDraining, "the daemon is stopping; try another, or again later");
}

CallRegistry::CallRegistry(int max_calls, int max_streams, int max_exchanges, int caller_share)
    : calls_(max_calls, caller_share),
      streams_(max_streams, caller_share),
      queries_(std::max(max_calls, kMinQueries), caller_share),
      exchanges_(max_exchanges, caller_share),
      checker_(Periodically(kCheckPeriod, [this] { CheckAll(); })) {}

absl::Status CallRegistry::Enter(const Call& call) {
  const Rpc& rpc = call.rpc();
  const std::string& caller = call.caller();
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(closed_);
  if (rpc.kind == Rpc::Kind::kQuery) {
    RETURN_IF_ERROR(CheckRoom(queries_, caller, Limit::kCalls, "calls"));
    queries_.Add(caller, 1);
    return absl::OkStatus();
  }
  if (rpc.kind != Rpc::Kind::kDownload) RETURN_IF_ERROR(draining_);
  if (rpc.kind == Rpc::Kind::kExchange) {
    RETURN_IF_ERROR(CheckRoom(exchanges_, caller, Limit::kExchanges, "exchanges"));
    exchanges_.Add(caller, 1);
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(CheckRoom(calls_, caller, Limit::kCalls, "calls"));
  if (rpc.streams) RETURN_IF_ERROR(CheckRoom(streams_, caller, Limit::kStreams, "streams"));
  calls_.Add(caller, 1);
  streams_.Add(caller, rpc.streams ? 1 : 0);
  return absl::OkStatus();
}

void CallRegistry::Watch(const Call& call, std::weak_ptr<MonitoredCall> monitored) {
  const MutexLock lock(mutex_);
  watched_[&call] = std::move(monitored);
}

std::vector<std::shared_ptr<MonitoredCall>> CallRegistry::Watched() const {
  std::vector<std::shared_ptr<MonitoredCall>> calls;
  const MutexLock lock(mutex_);
  for (const auto& [key, monitored] : watched_) {
    if (auto call = monitored.lock()) calls.push_back(std::move(call));
  }
  return calls;
}

void CallRegistry::Leave(const Call& call) {
  const Rpc& rpc = call.rpc();
  const std::string& caller = call.caller();
  const MutexLock lock(mutex_);
  watched_.erase(&call);
  if (rpc.kind == Rpc::Kind::kQuery) return queries_.Add(caller, -1);
  if (rpc.kind == Rpc::Kind::kExchange) return exchanges_.Add(caller, -1);
  calls_.Add(caller, -1);
  streams_.Add(caller, rpc.streams ? -1 : 0);
  last_active_ = Clock::now();
}

void CallRegistry::Drain() {
  const MutexLock lock(mutex_);
  draining_ = Draining();
}

void CallRegistry::Close(const absl::Status& reason) {
  const MutexLock lock(mutex_);
  closed_.Update(reason);
}

CallRegistry::Counts CallRegistry::counts() const {
  const MutexLock lock(mutex_);
  return {calls_.held(), streams_.held(), exchanges_.held(), draining_.ok() && closed_.ok(),
          last_active_};
}

void CallRegistry::CheckAll() {
  MutexLock lock(mutex_);
  const absl::Status closed = closed_;
  const absl::Status draining = draining_;
  lock.Unlock();
  for (const auto& monitored : Watched()) {
    Call& call = monitored->call();
    absl::Status reason = closed;
    if (call.rpc().kind == Rpc::Kind::kFlow) reason.Update(draining);
    reason.Update(call.CheckCredentials());
    if (!reason.ok()) monitored->Abort(reason);
    call.LogIfSlow();
    monitored->CheckTimeouts(Clock::now());
  }
}

}  // namespace gpulane::server
