#pragma once

#include <optional>
#include <stop_token>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace gpulane::client {

// Whether a daemon that is well has refused a call for want of room.
bool IsBusy(const absl::Status& status);

// Decides whether one job gets another try. gRPC's own retries replay only small messages, and know
// nothing of jobs that take several RPCs.
class Backoff {
 public:
  // Tries go on for `span` after the first failure, and not past `deadline`.
  Backoff(absl::Time deadline, absl::Duration span, std::stop_token stop)
      : deadline_(deadline), span_(span), stop_(std::move(stop)) {}

  // True, after a pause, if a try that ended so should have another. Otherwise `status` becomes the
  // job's outcome.
  bool Pause(absl::Status& status);

 private:
  const absl::Time deadline_;
  const absl::Duration span_;
  const std::stop_token stop_;
  std::optional<absl::Time> first_failure_;
  absl::Duration pause_ = absl::Milliseconds(10);
  absl::Status fault_;
};

}  // namespace gpulane::client
