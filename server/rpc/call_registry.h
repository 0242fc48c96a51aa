#pragma once

#include <memory>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/clock.h"
#include "base/mutex.h"
#include "gpu/schedule/quota.h"

namespace gpulane::server {

class Call;

// One of the service's methods.
struct Rpc {
  enum class Kind : uint8_t {
    kWork,
    // Work with no end of its own, which a daemon that drains cannot wait for.
    kFlow,
    // It collects the results of earlier work, so it is served while the daemon drains.
    kDownload,
    // So is this, which is answered at once. These matter most when all else is refused, so they
    // have a limit apart.
    kQuery,
    // It only carries other calls, and stays open while it has none. So it counts as a connection.
    kExchange,
  };

  std::string_view name;
  Kind kind;
  bool streams;
};

// A call that lasts. Its methods run with no lock held, perhaps after its RPC is done.
class MonitoredCall {
 public:
  virtual ~MonitoredCall() = default;

  virtual Call& call() = 0;

  // Runs several times a second. The call ends itself if its caller has kept it waiting too long.
  virtual void CheckTimeouts(Clock::time_point now) = 0;

  // Ends it with `reason`, as soon as that can be. This may come more than once.
  virtual void Abort(const absl::Status& reason) = 0;
};

// Lets calls in while there is room and the daemon is serving, and watches over them until they
// leave. Safe from any thread.
class CallRegistry {
 public:
  struct Counts {
    // An exchange may still be sending the answers of calls that have left.
    bool idle() const { return calls == 0 && exchanges == 0; }

    int64_t calls;
    int64_t streams;
    int64_t exchanges;
    bool serving;
    // When the last call that was no query ended.
    Clock::time_point last_active;
  };

  CallRegistry(int max_calls, int max_streams, int max_exchanges, int caller_share);

  // Unless it refuses, call Leave() once.
  absl::Status Enter(const Call& call);
  void Watch(const Call& call, std::weak_ptr<MonitoredCall> monitored);
  void Leave(const Call& call);

  std::vector<std::shared_ptr<MonitoredCall>> Watched() const;

  // From now on, refuses new work and ends flows.
  void Drain();

  // From now on, refuses and ends all calls. The first reason stays.
  void Close(const absl::Status& reason);

  Counts counts() const;

 private:
  void CheckAll();

  mutable Mutex mutex_;
  Quota calls_ ABSL_GUARDED_BY(mutex_);
  Quota streams_ ABSL_GUARDED_BY(mutex_);
  Quota queries_ ABSL_GUARDED_BY(mutex_);
  Quota exchanges_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const Call*, std::weak_ptr<MonitoredCall>> watched_ ABSL_GUARDED_BY(mutex_);
  absl::Status draining_ ABSL_GUARDED_BY(mutex_);
  absl::Status closed_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point last_active_ ABSL_GUARDED_BY(mutex_);
  const std::jthread checker_;
};

// What calls are told by a daemon that stops.
absl::Status Draining();

}  // namespace gpulane::server
