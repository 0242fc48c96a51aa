#pragma once

#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"
#include "gpu/schedule/quota.h"
#include "gpu/store/stored_array.h"

namespace gpulane {

// Stored arrays by their handles, until they are deleted or have lain unused for too long. Jobs
// that use one keep its memory past that. Safe from any thread; it must not outlive the Runtime.
class ArrayStore {
 public:
  struct Limits {
    Clock::duration expiry = std::chrono::hours(1);
    int arrays = 32768;
  };

  struct Entry {
    std::string handle;
    std::shared_ptr<StoredArray> array;
    Clock::duration expiry;
  };

  ArrayStore(Limits limits, int caller_share);

  // What a caller's wish for an expiry comes to. 0 means the longest.
  absl::StatusOr<Clock::duration> ExpiryFor(double seconds) const;

  // All of them or none. Their handles come from NewToken().
  absl::Status Add(std::string_view owner, std::span<const Entry> entries);

  // This counts as a use. Both give NotFound for a handle that is unknown or another owner's.
  absl::StatusOr<Entry> Find(std::string_view owner, std::string_view handle);
  absl::Status Delete(std::string_view owner, std::string_view handle);

  std::vector<Entry> List(std::string_view owner) const;

  // Of all owners.
  int64_t size() const;

 private:
  struct Held {
    Entry entry;
    std::string owner;
    Clock::time_point last_used;
  };

  void Sweep();

  const Clock::duration max_expiry_;

  mutable Mutex mutex_;
  Quota count_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Held, std::less<>> arrays_ ABSL_GUARDED_BY(mutex_);
  const std::jthread sweeper_;
};

}  // namespace gpulane
