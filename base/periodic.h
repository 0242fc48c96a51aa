#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

namespace gpulane {

// Sleeps for `pause`. False as soon as `stop` is requested.
inline bool SleepUnlessStopped(std::chrono::nanoseconds pause, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, pause, [] { return false; });
  return !stop.stop_requested();
}

// Runs `task` on a thread of its own after each `pause`, until that thread is dropped.
inline std::jthread Periodically(std::chrono::milliseconds pause, std::function<void()> task) {
  return std::jthread([pause, task = std::move(task)](const std::stop_token& stop) {
    while (SleepUnlessStopped(pause, stop)) task();
  });
}

}  // namespace gpulane
