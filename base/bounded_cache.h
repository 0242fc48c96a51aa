#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"

namespace gpulane {

// Immutable values by their keys, of which it keeps those that were used last, up to a total size.
// One that it forgets lives on while anyone holds it. Safe from any thread.
template <typename Value>
class BoundedCache {
 public:
  explicit BoundedCache(int64_t max_bytes) : max_bytes_(max_bytes) {}

  int64_t max_bytes() const { return max_bytes_; }

  // Null if it has none.
  std::shared_ptr<const Value> Find(std::string_view key) {
    const MutexLock lock(mutex_);
    const auto found = positions_.find(key);
    if (found == positions_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  // `bytes` is the size of the value, without its key. A value that it has already stays.
  void Insert(std::string key, std::shared_ptr<const Value> value, int64_t bytes) {
    bytes += std::ssize(key);
    // Declared first, so that they are destroyed after the mutex is let go.
    std::list<Entry> forgotten;
    const MutexLock lock(mutex_);
    if (bytes > max_bytes_ || positions_.contains(key)) return;
    entries_.push_front({std::move(key), std::move(value), bytes});
    positions_.emplace(entries_.front().key, entries_.begin());
    for (bytes_ += bytes; bytes_ > max_bytes_; bytes_ -= forgotten.front().bytes) {
      forgotten.splice(forgotten.begin(), entries_, std::prev(entries_.end()));
      positions_.erase(forgotten.front().key);
    }
  }

  void Clear() {
    std::list<Entry> forgotten;
    const MutexLock lock(mutex_);
    positions_.clear();
    entries_.swap(forgotten);
    bytes_ = 0;
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Value> value;
    int64_t bytes;
  };

  const int64_t max_bytes_;

  Mutex mutex_;
  // The one that was used last comes first.
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string_view, typename std::list<Entry>::iterator> positions_
      ABSL_GUARDED_BY(mutex_);
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace gpulane
