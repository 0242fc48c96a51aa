#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/byte_size.h"
#include "base/clock.h"
#include "base/reason.h"

namespace gpulane::server {

// How slow a caller may be. A timeout of 0 means no limit.
struct StallLimits {
  Clock::duration stall_timeout = std::chrono::seconds(60);
  Clock::duration flow_idle_timeout = std::chrono::minutes(10);
  int64_t min_bytes_per_second = 64 * kKiB;
};

// How much longer a call will wait for its caller. Waiting uses that up, and each byte that moves
// earns some back, so it runs out on one that stalls and on one that trickles. Not thread-safe.
class StallTimer {
 public:
  explicit StallTimer(const StallLimits& limits) : limits_(limits) {}

  // For a call that may take its time, but not fall silent. It then has --flow-idle-timeout.
  void BeginFlow() {
    flows_ = true;
    used_ = {};
  }

  // A message of this size has gone either way.
  void Credit(int64_t bytes) {
    used_ = flows_ ? Seconds() : std::max(Seconds(), used_ - TimeFor(bytes));
  }

  // Begins afresh, for one message of this size, whose progress cannot be seen.
  void Restart(int64_t bytes) { used_ = -TimeFor(bytes); }

  // Counts the time since the last of these, if the call is `waiting`. An error once it has run
  // out.
  absl::Status Charge(Clock::time_point now, bool waiting) {
    const Clock::duration passed = now - std::exchange(checked_, now);
    const Clock::duration limit = flows_ ? limits_.flow_idle_timeout : limits_.stall_timeout;
    if (waiting) used_ += passed;
    if (!waiting || limit == Clock::duration() || used_ <= limit) return absl::OkStatus();
    const std::string time = absl::FormatDuration(absl::FromChrono(limit));
    return WithReason(kStalled,
                      absl::DeadlineExceededError(
                          flows_ ? absl::StrCat("the caller neither sent nor read for ", time,
                                                " (--flow-idle-timeout)")
                                 : absl::StrCat("one message took the caller over ", time,
                                                " (--stall-timeout), or it fell that far behind ",
                                                FormatBytes(limits_.min_bytes_per_second),
                                                " a second (--min-rate)")));
  }

 private:
  using Seconds = std::chrono::duration<double>;

  Seconds TimeFor(int64_t bytes) const {
    return Seconds(static_cast<double>(bytes) / static_cast<double>(limits_.min_bytes_per_second));
  }

  const StallLimits& limits_;
  bool flows_ = false;
  Seconds used_ = {};
  Clock::time_point checked_ = Clock::now();
};

}  // namespace gpulane::server
