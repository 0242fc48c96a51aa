#include "gpu/host/thread_pool.h"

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
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  loop_added_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::ParallelFor(int64_t count, int64_t grain,
                             absl::FunctionRef<void(int64_t, int64_t)> body) {
  Loop loop{count, grain, body};
  if (count <= grain) return loop.Work();

  std::unique_lock lock(mutex_);
  loops_.push_back(&loop);
  lock.unlock();
  loop_added_.notify_all();
  loop.Work();
  lock.lock();
  std::erase(loops_, &loop);
  helper_left_.wait(lock, [&] { return loop.helpers == 0; });
}

void ThreadPool::Help() {
  std::unique_lock lock(mutex_);
  while (true) {
    loop_added_.wait(lock, [this] { return stopping_ || !loops_.empty(); });
    if (stopping_) return;
    Loop* loop = loops_.front();
    ++loop->helpers;
    lock.unlock();
    loop->Work();
    lock.lock();
    std::erase(loops_, loop);
    if (--loop->helpers == 0) helper_left_.notify_all();
  }
}

}  // namespace gpulane
