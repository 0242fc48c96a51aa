#include "client/fleet/fleet.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "client/fleet/backoff.h"
#include "client/transport/chunks.h"
#include "client/transport/routing.h"

namespace gpulane::client {
namespace {

// How often names are looked up, and how often while calls fail.
constexpr absl::Duration kLookUpPeriod = absl::Seconds(10);
constexpr absl::Duration kUrgentLookUpPeriod = absl::Seconds(1);
// How long one of several daemons gets to accept a connection, or to answer a health check.
constexpr absl::Duration kConnectTime = absl::Seconds(2);
// A program that makes no more would gain nothing from a connection to each daemon.
constexpr int kFewJobs = 8;
// Arrays that expire are never forgotten, so their places need a bound.
constexpr size_t kMaxPlaces = 1 << 16;

bool AnswersSoon(const Daemon& daemon, absl::Time deadline) {
  return daemon.Await(std::min(deadline, absl::Now() + kConnectTime)) == GRPC_CHANNEL_READY;
}

// Empty if it does not answer soon. A proxy that keeps health checks to itself counts as serving.
std::optional<bool> SaysItServes(const Daemon& daemon, absl::Time deadline,
                                 const std::stop_token& stop = {}) {
  const auto serving = daemon.Serving(std::min(deadline, absl::Now() + kConnectTime), stop);
  const absl::Status status = CancelledAsUnavailable(serving.status());
  if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) return std::nullopt;
  return serving.value_or(true);
}

std::string TheArrays(const std::vector<std::string>& handles) {
  return absl::StrCat(handles.size() == 1 ? "the stored array " : "the stored arrays ",
                      absl::StrJoin(handles, ", "));
}

// The last word on a job that read stored arrays. The daemon names no handle, as its errors go to
// its log.
absl::Status NameLostArrays(const absl::Status& status, const std::vector<std::string>& handles,
                            Daemon& daemon, absl::Time deadline) {
  if (absl::IsUnavailable(status) && ReasonOf(status).empty()) {
    return absl::NotFoundError(absl::StrCat("lost ", TheArrays(handles), ": ", daemon.address(),
                                            " no longer answers; upload again"));
  }
  if (!absl::IsNotFound(status)) return status;
  std::vector<std::string> lost;
  for (const std::string& handle : handles) {
    if (absl::IsNotFound(daemon.ListArrays(handle, deadline).status())) lost.push_back(handle);
  }
  return lost.empty() ? status : Within(TheArrays(lost), status);
}

}  // namespace

Affinity AffinityOf(const Request& request, const CallOptions& options) {
  Affinity affinity{.needed = Requirement::Of(Outline(request, options))};
  if (options.into) affinity.memory.emplace_back(options.into->bytes());
  int64_t bytes = 0;
  for (const auto& [name, array, handle] : request.inputs) {
    if (!handle.empty()) {
      affinity.handles.push_back(handle);
      continue;
    }
    bytes += std::ssize(array.bytes());
    if (std::ssize(array.bytes()) > kInlineBytes) affinity.memory.emplace_back(array.bytes());
  }
  const Transport transport = options.transport;
  if (transport == Transport::kParallel || transport == Transport::kExchange ||
      (transport == Transport::kAuto && bytes > kMaxStreamBytes))
    affinity.kind = Affinity::Kind::kOneDaemon;
  if (transport == Transport::kShared || transport == Transport::kLocal)
    affinity.kind = Affinity::Kind::kLocal;
  if (options.store || !ArraysOnDevice(request, options).empty())
    affinity.kind = Affinity::Kind::kStorage;
  return affinity;
}

absl::StatusOr<std::shared_ptr<Fleet>> Fleet::Open(std::string_view list,
                                                   const Credentials& credentials,
                                                   absl::Duration timeout,
                                                   std::string_view prefer) {
  const absl::Time deadline = absl::Now() + timeout;
  ASSIGN_OR_RETURN(auto membership, Membership::For(list, credentials, prefer));
  if (const auto balancer = membership->Balancer();
      balancer && balancer->Await(deadline) == GRPC_CHANNEL_READY)
    return std::make_shared<Fleet>(std::move(membership));

  // They connect side by side. One that is draining counts, for what it still has.
  const std::vector<std::shared_ptr<Daemon>> all = membership->All();
  for (bool waiting = true; waiting && absl::Now() < deadline;) {
    waiting = false;
    for (const auto& daemon : all) {
      const grpc_connectivity_state state = daemon->Await(absl::Now() + absl::Milliseconds(5));
      if (state == GRPC_CHANNEL_READY) return std::make_shared<Fleet>(std::move(membership));
      waiting |= state != GRPC_CHANNEL_TRANSIENT_FAILURE;
    }
  }
  for (const auto& daemon : all) {
    if (daemon->Await(absl::InfinitePast()) != GRPC_CHANNEL_TRANSIENT_FAILURE) continue;
    if (absl::Status why = daemon->Diagnose(); !absl::IsUnavailable(why)) return why;
  }
  return absl::UnavailableError("no daemon answers at " + membership->Names());
}

absl::Status Fleet::Run(const Affinity& affinity, const RetryPolicy& policy, Work work) {
  Backoff backoff(policy.deadline, policy.retry_for, policy.stop);
  for (bool again = false;; again = true) {
    ASSIGN_OR_RETURN(const auto daemon, Choose(affinity, policy.deadline, again));
    absl::Status status = daemon->CheckRevision(affinity.needed, policy.deadline);
    if (status.ok()) status = work(daemon);
    if (!policy.stop.stop_requested()) status = CancelledAsUnavailable(status);
    if (absl::IsUnavailable(status) && !IsBusy(status)) membership_->Eject(*daemon);
    if (backoff.Pause(status)) continue;
    // A proxy may have gained daemons.
    if (absl::IsNotFound(status))
      RETURN_IF_ERROR(daemon->CheckSingleDaemon(policy.deadline, /*afresh=*/true));
    return affinity.handles.empty()
               ? status
               : NameLostArrays(status, affinity.handles, *daemon, policy.deadline);
  }
}

absl::StatusOr<std::shared_ptr<Daemon>> Fleet::ChooseOnce(const Affinity& affinity,
                                                          absl::Time deadline) {
  ASSIGN_OR_RETURN(auto daemon, Choose(affinity, deadline, /*again=*/false));
  RETURN_IF_ERROR(daemon->CheckRevision(affinity.needed, deadline));
  return daemon;
}

absl::StatusOr<std::shared_ptr<Daemon>> Fleet::Choose(const Affinity& affinity, absl::Time deadline,
                                                      bool again) {
  std::shared_ptr<Daemon> daemon;
  for (const std::string& handle : affinity.handles) {
    ASSIGN_OR_RETURN(const auto place, Locate(handle, deadline));
    if (daemon && daemon->address() != place->address()) {
      return InvalidArgument(TheArrays({affinity.handles.front(), handle}), " are on two daemons, ",
                             daemon->address(), " and ", place->address(),
                             "; store both through one client");
    }
    daemon = place;
  }
  if (daemon) return daemon;
  membership_->Refresh(again ? kUrgentLookUpPeriod : kLookUpPeriod);
  const bool stores = affinity.kind == Affinity::Kind::kStorage;
  const bool once = affinity.kind == Affinity::Kind::kNoRetry;
  int untried = membership_->size();
  if (untried > 1 && !stores) daemon = membership_->Sharing(affinity.memory);
  // The pool cannot be told to keep away from a daemon that has just failed, or is too old.
  if (!daemon && (affinity.kind == Affinity::Kind::kAny || once) && !again &&
      affinity.needed.revision == 1)
    daemon = once ? membership_->Balancer() : HealthyOrBalancer();
  if (daemon) return daemon;
  const bool nearby =
      affinity.kind == Affinity::Kind::kLocal || (membership_->has_preference() && !again);
  while (true) {
    daemon = stores ? StorageDaemon() : membership_->Next(nearby);
    if (--untried == 0) return daemon;
    const bool doubtful = again || once || !membership_->IsHealthy(*daemon);
    if (doubtful ? SaysItServes(*daemon, deadline) == true : AnswersSoon(*daemon, deadline)) {
      membership_->MarkHealthy(*daemon);
      return daemon;
    }
    PassOver(daemon);
  }
}

std::shared_ptr<Daemon> Fleet::HealthyOrBalancer() {
  std::shared_ptr<Daemon> balancer = membership_->Balancer();
  if (balancer == nullptr || ++balanced_jobs_ <= kFewJobs) return balancer;
  std::shared_ptr<Daemon> daemon = membership_->Next(/*nearby=*/false);
  if (membership_->IsHealthy(*daemon)) return daemon;
  if (checking_.exchange(true)) return balancer;
  const MutexLock lock(mutex_);
  checker_ = std::jthread([this, daemon](const std::stop_token& stop) {
    SaysItServes(*daemon, absl::InfiniteFuture(), stop) == true ? membership_->MarkHealthy(*daemon)
                                                                : membership_->Eject(*daemon);
    checking_ = false;
  });
  return balancer;
}

std::shared_ptr<Daemon> Fleet::StorageDaemon() {
  const MutexLock lock(mutex_);
  if (!storage_daemon_ || !membership_->Has(*storage_daemon_))
    storage_daemon_ = membership_->Next(/*nearby=*/true);
  return storage_daemon_;
}

void Fleet::PassOver(const std::shared_ptr<Daemon>& daemon) {
  membership_->Eject(*daemon);
  const MutexLock lock(mutex_);
  if (storage_daemon_ == daemon) storage_daemon_ = nullptr;
}

absl::Status Fleet::AskEach(
    absl::Time deadline,
    absl::FunctionRef<absl::StatusOr<bool>(const std::shared_ptr<Daemon>&)> ask) {
  membership_->RefreshNow(kUrgentLookUpPeriod);
  const std::vector<std::shared_ptr<Daemon>> all = membership_->All();
  if (all.size() == 1) return CancelledAsUnavailable(ask(all.front()).status());
  for (const auto& daemon : all) daemon->Await(absl::InfinitePast());
  const absl::Time connected = std::min(deadline, absl::Now() + kConnectTime);
  bool answered = false;
  for (const auto& daemon : all) {
    if (!AnswersSoon(*daemon, connected) || !SaysItServes(*daemon, deadline).has_value()) continue;
    const absl::StatusOr<bool> enough = ask(daemon);
    if (absl::IsUnavailable(CancelledAsUnavailable(enough.status()))) continue;
    if (enough.value_or(true)) return enough.status();
    answered = true;
  }
  return answered ? absl::OkStatus()
                  : absl::UnavailableError("no daemon answers at " + membership_->Names());
}

absl::StatusOr<std::shared_ptr<Daemon>> Fleet::Locate(const std::string& handle,
                                                      absl::Time deadline) {
  {
    const MutexLock lock(mutex_);
    if (const auto known = places_.find(handle); known != places_.end()) return known->second;
  }
  std::shared_ptr<Daemon> place;
  RETURN_IF_ERROR(AskEach(deadline, [&](const auto& daemon) -> absl::StatusOr<bool> {
    const absl::Status status =
        membership_->size() == 1 ? absl::OkStatus() : daemon->ListArrays(handle, deadline).status();
    if (absl::IsNotFound(status)) return false;
    RETURN_IF_ERROR(status);
    place = daemon;
    return true;
  }));
  if (!place) {
    return absl::NotFoundError(absl::StrCat("no daemon that answers at ", membership_->Names(),
                                            " has ", TheArrays({handle}), "; upload it again"));
  }
  Remember(handle, place);
  return place;
}

void Fleet::Remember(const std::string& handle, const std::shared_ptr<Daemon>& daemon) {
  const MutexLock lock(mutex_);
  if (places_.size() >= kMaxPlaces) places_.clear();
  places_[handle] = daemon;
}

void Fleet::Forget(const std::string& handle) {
  const MutexLock lock(mutex_);
  places_.erase(handle);
}

}  // namespace gpulane::client
