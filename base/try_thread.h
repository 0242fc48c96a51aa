#pragma once

#include <system_error>
#include <thread>
#include <utility>

namespace gpulane {

// Tells GuardProcess() that this thread can do without the one that it is starting.
inline thread_local bool new_thread_is_optional = false;

// Gives a thread that is not joinable if the system has none to spare.
template <typename Work>
std::jthread TryStartThread(Work work) {
  std::jthread thread;
  new_thread_is_optional = true;
  try {
    thread = std::jthread(std::move(work));
  } catch (const std::system_error&) {
    thread = {};
  }
  new_thread_is_optional = false;
  return thread;
}

}  // namespace gpulane
