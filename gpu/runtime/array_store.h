#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "gpu/runtime/clock.h"
#include "gpu/runtime/stored_array.h"

namespace gpulane {

// Stored arrays by their handles, until they are deleted or have lain unused for too long. Jobs
// that use one keep its memory past that. Safe from any thread; it must not outlive the Runtime.
class ArrayStore {
 public:
  static constexpr size_t kMaxArrays = 32768;

  struct Entry {
    std::string handle;
    std::shared_ptr<StoredArray> array;
    Clock::duration expiry;
  };

  explicit ArrayStore(Clock::duration max_expiry);

  // What a caller's wish for an expiry comes to. 0 means the longest.
  absl::StatusOr<Clock::duration> ExpiryFor(double seconds) const;

  // All of them or none. Their handles come from NewToken().
  absl::Status Add(std::span<const Entry> entries);

  // This counts as a use. Both give NotFound for a handle that is unknown.
  absl::StatusOr<Entry> Find(std::string_view handle);
  absl::Status Delete(std::string_view handle);

  std::vector<Entry> List() const;

 private:
  struct Held {
    Entry entry;
    Clock::time_point last_used;
  };

  void Sweep(const std::stop_token& stop);

  const Clock::duration max_expiry_;

  mutable std::mutex mutex_;
  std::condition_variable_any pause_;
  std::map<std::string, Held, std::less<>> arrays_;
  std::jthread sweeper_;
};

}  // namespace gpulane
