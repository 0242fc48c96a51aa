#include "client/rpc/exchange_call.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

// How often a call that waits looks whether it has been stopped.
constexpr absl::Duration kTick = absl::Milliseconds(20);

constexpr std::string_view kNoExchangeKey = "gpulane-no-exchange";

}  // namespace

absl::Status WaitLimit::Check() const {
  if (stop.stop_requested()) return absl::CancelledError("the call was cancelled");
  const bool late = deadline != absl::InfiniteFuture() && absl::Now() >= deadline;
  return late ? absl::DeadlineExceededError("the deadline passed") : absl::OkStatus();
}

absl::Status WaitLimit::Await(absl::FunctionRef<bool(absl::Time)> wait) const {
  while (!wait(std::min(deadline, absl::Now() + (stop.stop_possible() ? kTick : absl::Hours(1)))))
    RETURN_IF_ERROR(Check());
  return absl::OkStatus();
}

absl::Status FromFailure(const v1::Failure& failure) {
  return WithReason(failure.reason(),
                    absl::Status(static_cast<absl::StatusCode>(failure.code()), failure.message()));
}

absl::Status LeftUnanswered(const absl::Status& status) {
  if (status.ok()) return Unavailable(kExchangeExpired, "the exchange has ended");
  // The daemon is older or has too many, or a proxy lets only some RPCs pass.
  const bool refused = absl::IsUnimplemented(status) || absl::IsPermissionDenied(status) ||
                       ReasonOf(status) == kQueueFull;
  return refused ? NoExchange(status) : status;
}

absl::Status NoExchange(absl::Status status) {
  status.SetPayload(kNoExchangeKey, absl::Cord("1"));
  return status;
}

bool TakeNoExchange(absl::Status& status) { return status.ErasePayload(kNoExchangeKey); }

}  // namespace gpulane::client
