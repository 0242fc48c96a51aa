#include "server/process/stop_signals.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "base/process.h"

namespace gpulane::server {
namespace {

// An orderly exit gives the calls that are left two seconds, and then lets go of the devices.
constexpr std::chrono::seconds kExitTime{5};
constexpr timespec kSignalWait{.tv_nsec = 50'000'000};

std::atomic<StopStage> stage = StopStage::kServing;

void Watch(const sigset_t& signals, Clock::duration drain_timeout) {
  while (sigwaitinfo(&signals, nullptr) < 0) continue;
  stage = StopStage::kDraining;
  const Clock::time_point start = Clock::now();
  while (Clock::now() - start < drain_timeout && sigtimedwait(&signals, nullptr, &kSignalWait) < 0)
    continue;
  stage = StopStage::kExiting;
  std::this_thread::sleep_for(kExitTime);
  ExitNow(0, "stopped without waiting for work that did not end");
}

}  // namespace

void WatchStopSignals(Clock::duration drain_timeout) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // It has to outlast main(), since the driver's own exit handlers can hang too.
  std::thread watcher(Watch, signals, drain_timeout);
  // A library that was loaded first, such as a profiler's, may have threads that do not block them.
  static const pthread_t watching = watcher.native_handle();
  watcher.detach();
  for (const int number : {SIGTERM, SIGINT})
    std::signal(number, [](int caught) { pthread_kill(watching, caught); });
}

StopStage CurrentStopStage() { return stage; }

}  // namespace gpulane::server
