#include "client/fleet/backoff.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "base/reason.h"

namespace gpulane::client {
namespace {

constexpr absl::Duration kLongestPause = absl::Seconds(1);
// A daemon that has had a fault answers with it for another second, which would waste the one try.
constexpr absl::Duration kPauseAfterFault = absl::Seconds(2);

}  // namespace

bool IsBusy(const absl::Status& status) {
  const std::string reason = ReasonOf(status);
  return reason == kQueueFull || reason == kOutOfMemory;
}

bool Backoff::Pause(absl::Status& status) {
  if (!absl::IsUnavailable(status)) return false;
  // The job may be what caused it, and must not go on to stop every daemon.
  if (!fault_.ok()) {
    status = fault_;
    return false;
  }
  absl::Duration pause = pause_ * absl::Uniform(absl::InsecureBitGen(), 0.5, 1.0);
  pause_ = std::min(2 * pause_, kLongestPause);
  if (ReasonOf(status) == kDeviceFault) {
    fault_ = status;
    pause = kPauseAfterFault;
  }
  const absl::Time now = absl::Now();
  if (!first_failure_) first_failure_ = now;
  if (now + pause >= std::min(deadline_, *first_failure_ + span_)) return false;

  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop_, absl::ToChronoNanoseconds(pause),
                                         [] { return false; });
  if (stop_.stop_requested()) status = absl::CancelledError("the call was cancelled");
  return !stop_.stop_requested();
}

}  // namespace gpulane::client
