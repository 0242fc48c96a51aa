#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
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

  // This counts as a use. It gives NotFound for a handle that is unknown or another owner's.
  absl::StatusOr<Entry> Find(std::string_view owner, std::string_view handle);

  // For these two, no owner stands for every one. Delete() gives the array's own, and `visit` runs
  // with the store locked.
  absl::StatusOr<std::string> Delete(std::optional<std::string_view> owner,
                                     std::string_view handle);
  void ForEach(std::optional<std::string_view> owner,
               absl::FunctionRef<void(const std::string& owner, const Entry&)> visit) const;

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
