#pragma once

#include <cstdint>
#include <deque>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/mutex.h"

namespace gpulane {

// The cores that this process may run on.
int AvailableCores();

// Spreads loops over threads. Any number of threads may call at once.
class ThreadPool {
 public:
  // A caller works on its own loop, so this starts one thread fewer than `threads`.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(helpers_.size()) + 1; }

  // Calls body(begin, end) on pieces of [0, count), each `grain` long but for the last, and
  // returns when all are done.
  void ParallelFor(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t, int64_t)> body);

 private:
  struct Loop;
  void Help();

  Mutex mutex_;
  CondVar loop_added_;
  CondVar helper_left_;
  std::deque<Loop*> loops_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> helpers_;
};

}  // namespace gpulane
