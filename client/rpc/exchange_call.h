// A call in an exchange, whichever carrier it takes.
#pragma once

#include <stop_token>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "gpulane/v1/service.pb.h"

namespace gpulane::client {

// When a call stops waiting.
struct WaitLimit {
  // Not OK once it has to.
  absl::Status Check() const;

  // Has `wait` wait until the time that it is given, again and again, until it succeeds.
  absl::Status Await(absl::FunctionRef<bool(absl::Time)> wait) const;

  absl::Time deadline;
  std::stop_token stop;
};

// One thread at a time.
class ExchangeCall {
 public:
  virtual ~ExchangeCall() = default;

  // It sets the message's id. A failure may show only in Receive().
  virtual absl::Status Send(v1::ExchangeRequest message, const WaitLimit& limit) = 0;

  // The call's next message. An error is the limit's, or that of an exchange that has ended.
  virtual absl::StatusOr<v1::ExchangeResponse> Receive(const WaitLimit& limit) = 0;
};

// The status of a call that the daemon has answered so.
absl::Status FromFailure(const v1::Failure& failure);

// That of one which its exchange has left unanswered, by ending with `status`.
absl::Status LeftUnanswered(const absl::Status& status);

// Marks the error of a call that has not begun, because it cannot go by an exchange. Another
// transport may yet do.
absl::Status NoExchange(absl::Status status);
// Removes that mark, and tells whether it was there.
bool TakeNoExchange(absl::Status& status);

}  // namespace gpulane::client
