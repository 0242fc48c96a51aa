#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/mutex.h"

namespace gpulane {

// A fixed set of things that are lent out and come back by themselves. Safe from any thread. It
// must outlive its leases.
template <typename T>
class LeasePool {
 public:
  struct Return {
    LeasePool* pool;
    void operator()(T* item) const {
      const MutexLock lock(pool->mutex_);
      pool->idle_.push_back(item);
      pool->returned_.NotifyOne();
    }
  };
  using Lease = std::unique_ptr<T, Return>;

  explicit LeasePool(std::vector<T> items) : items_(std::move(items)) {
    for (auto item = items_.rbegin(); item != items_.rend(); ++item) idle_.push_back(&*item);
  }

  // Waits for one, and takes up to `wanted` while that leaves others half of what is idle. Hold
  // none of this pool's leases when calling it.
  std::vector<Lease> AcquireUpTo(int wanted) {
    const MutexLock lock(mutex_);
    while (idle_.empty()) returned_.Wait(mutex_);
    std::vector<Lease> leases(std::min<size_t>(wanted, (idle_.size() + 1) / 2));
    for (Lease& lease : leases) lease = Pop();
    return leases;
  }

  // Null if none is idle.
  Lease TryAcquire() {
    const MutexLock lock(mutex_);
    return idle_.empty() ? nullptr : Pop();
  }

  int size() const { return static_cast<int>(items_.size()); }

  int in_use() const {
    const MutexLock lock(mutex_);
    return static_cast<int>(items_.size() - idle_.size());
  }

 private:
  Lease Pop() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Lease lease(idle_.back(), Return{this});
    idle_.pop_back();
    return lease;
  }

  std::vector<T> items_;
  mutable Mutex mutex_;
  CondVar returned_;
  std::vector<T*> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane
