#pragma once

#include <cstdint>

#include "base/clock.h"

namespace gpulane::server {

// How far the daemon has been told to go in stopping.
enum class StopStage : uint8_t {
  kServing,
  // SIGTERM or SIGINT has come.
  kDraining,
  // The drain timeout has passed since, or a second signal has come.
  kExiting,
};

// Takes those signals on a thread of its own, which ends the process if that is still there a few
// seconds into kExiting. So a kernel or a driver that never returns cannot keep it alive.
//
// Call it once, before any other thread starts.
void WatchStopSignals(Clock::duration drain_timeout);

// Safe from any thread.
StopStage CurrentStopStage();

}  // namespace gpulane::server
