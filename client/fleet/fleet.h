#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "client/fleet/membership.h"
#include "client/request.h"

namespace gpulane::client {

// What decides where a job can run.
struct Affinity {
  enum class Kind : uint8_t {
    // It is one RPC.
    kAny,
    // As kAny, and it gets no second try.
    kNoRetry,
    // Its RPCs must all reach one daemon.
    kOneDaemon,
    // As kOneDaemon, on this host if there is one.
    kLocal,
    // The daemon where this client keeps its stored arrays, so that any of them can meet in a call.
    kStorage,
  };

  Kind kind = Kind::kAny;
  // The stored arrays that it reads. These come before all else.
  std::vector<std::string> handles;
  // Memory that may lie in a daemon's region.
  std::vector<std::span<const char>> memory;
  // A daemon that is older gets nothing of the job.
  Requirement needed;
};

// What kind of daemon Route() will want for this.
Affinity AffinityOf(const Request& request, const CallOptions& options);

// How long a job may take, and go on being tried.
struct RetryPolicy {
  absl::Time deadline;
  absl::Duration retry_for;
  std::stop_token stop;
};

// Gives each job a daemon, and another try when that is unavailable. Safe from any thread.
class Fleet {
 public:
  // As Client::Connect().
  static absl::StatusOr<std::shared_ptr<Fleet>> Open(std::string_view list,
                                                     const Credentials& credentials,
                                                     absl::Duration timeout,
                                                     std::string_view prefer);

  explicit Fleet(std::unique_ptr<Membership> membership) : membership_(std::move(membership)) {}

  using Work = absl::FunctionRef<absl::Status(const std::shared_ptr<Daemon>&)>;
  absl::Status Run(const Affinity& affinity, const RetryPolicy& policy, Work work);

  // For a job that gets only one try: where that goes.
  absl::StatusOr<std::shared_ptr<Daemon>> ChooseOnce(const Affinity& affinity, absl::Time deadline);

  // Asks each daemon in turn until `ask` says true. Unavailable only if none answers.
  absl::Status AskEach(absl::Time deadline,
                       absl::FunctionRef<absl::StatusOr<bool>(const std::shared_ptr<Daemon>&)> ask);

  // Saves the search for a stored array.
  void Remember(const std::string& handle, const std::shared_ptr<Daemon>& daemon);
  void Forget(const std::string& handle);

 private:
  absl::StatusOr<std::shared_ptr<Daemon>> Choose(const Affinity& affinity, absl::Time deadline,
                                                 bool again);
  // Exchanges need a daemon's own channel, but only the balancer never waits for a sick one.
  std::shared_ptr<Daemon> HealthyOrBalancer();
  std::shared_ptr<Daemon> StorageDaemon();
  void PassOver(const std::shared_ptr<Daemon>& daemon);
  absl::StatusOr<std::shared_ptr<Daemon>> Locate(const std::string& handle, absl::Time deadline);

  const std::unique_ptr<Membership> membership_;

  Mutex mutex_;
  std::shared_ptr<Daemon> storage_daemon_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<Daemon>> places_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int64_t> balanced_jobs_ = 0;
  // It checks the health of one daemon at a time.
  std::atomic<bool> checking_ = false;
  std::jthread checker_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::client
