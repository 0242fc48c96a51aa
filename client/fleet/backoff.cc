#include "client/fleet/backoff.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "base/periodic.h"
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
  // The jitter is that of gRPC's own retries.
  absl::Duration pause = pause_ * absl::Uniform(absl::InsecureBitGen(), 0.8, 1.2);
  pause_ = std::min(2 * pause_, kLongestPause);
  if (ReasonOf(status) == kDeviceFault) {
    fault_ = status;
    pause = kPauseAfterFault;
  }
  const absl::Time now = absl::Now();
  if (!first_failure_) first_failure_ = now;
  if (now + pause >= std::min(deadline_, *first_failure_ + span_)) return false;

  if (SleepUnlessStopped(absl::ToChronoNanoseconds(pause), stop_)) return true;
  status = absl::CancelledError("the call was cancelled");
  return false;
}

}  // namespace gpulane::client
