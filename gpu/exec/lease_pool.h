#pragma once

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace gpulane {

// A fixed set of things that are lent out and come back by themselves. Safe from any thread. It
// must outlive its leases.
template <typename T>
class LeasePool {
 public:
  struct Return {
    LeasePool* pool;
    void operator()(T* item) const {
      const std::lock_guard lock(pool->mutex_);
      pool->idle_.push_back(item);
      pool->returned_.notify_one();
    }
  };
  using Lease = std::unique_ptr<T, Return>;

  explicit LeasePool(std::vector<T> items) : items_(std::move(items)) {
    for (auto item = items_.rbegin(); item != items_.rend(); ++item) idle_.push_back(&*item);
  }

  // Waits for one, and takes up to `wanted` while that leaves others half of what is idle. Hold
  // none of this pool's leases when calling it.
  std::vector<Lease> AcquireUpTo(int wanted) {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return !idle_.empty(); });
    std::vector<Lease> leases(std::min<size_t>(wanted, (idle_.size() + 1) / 2));
    for (Lease& lease : leases) lease = Pop();
    return leases;
  }

  // Null if none is idle.
  Lease TryAcquire() {
    const std::lock_guard lock(mutex_);
    return idle_.empty() ? nullptr : Pop();
  }

  int size() const { return static_cast<int>(items_.size()); }

  int in_use() const {
    const std::lock_guard lock(mutex_);
    return static_cast<int>(items_.size() - idle_.size());
  }

 private:
  Lease Pop() {
    Lease lease(idle_.back(), Return{this});
    idle_.pop_back();
    return lease;
  }

  std::vector<T> items_;
  mutable std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<T*> idle_;
};

}  // namespace gpulane
