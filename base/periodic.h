#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace gpulane {

// Runs `task` on a thread of its own after each `pause`, until that thread is dropped.
inline std::jthread Periodically(std::chrono::milliseconds pause, std::function<void()> task) {
  return std::jthread([pause, task = std::move(task)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    while (!stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) task();
  });
}

}  // namespace gpulane
