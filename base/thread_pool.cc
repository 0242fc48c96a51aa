#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>

namespace gpulane {

int AvailableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

struct ThreadPool::Loop {
  int64_t count;
  int64_t grain;
  absl::FunctionRef<void(int64_t, int64_t)> body;
  std::atomic<int64_t> next = 0;
  int helpers = 0;  // Guarded by the pool's mutex.

  void Work() {
    for (int64_t begin = next.fetch_add(grain); begin < count; begin = next.fetch_add(grain)) {
      body(begin, std::min(begin + grain, count));
    }
  }
};

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) helpers_.emplace_back([this] { Help(); });
}

ThreadPool::~ThreadPool() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  loop_added_.NotifyAll();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::ParallelFor(int64_t count, int64_t grain,
                             absl::FunctionRef<void(int64_t, int64_t)> body) {
  Loop loop{count, grain, body};
  if (count <= grain) return loop.Work();

  {
    const MutexLock lock(mutex_);
    loops_.push_back(&loop);
  }
  loop_added_.NotifyAll();
  loop.Work();
  const MutexLock lock(mutex_);
  std::erase(loops_, &loop);
  while (loop.helpers > 0) helper_left_.Wait(mutex_);
}

void ThreadPool::Help() {
  const MutexLock lock(mutex_);
  while (true) {
    while (!stopping_ && loops_.empty()) loop_added_.Wait(mutex_);
    if (stopping_) return;
    Loop* loop = loops_.front();
    ++loop->helpers;
    {
      const MutexUnlock unlock(mutex_);
      loop->Work();
    }
    std::erase(loops_, loop);
    if (--loop->helpers == 0) helper_left_.NotifyAll();
  }
}

}  // namespace gpulane
