// The transports, which carry a Request. Each gives the same Reply.
#pragma once

#include "client/rpc/daemon.h"

namespace gpulane::client {

// One call to the daemon. `deadline` stands for the options' timeout.
struct Attempt {
  Daemon& daemon;
  const Request& request;
  const CallOptions& options;
  absl::Time deadline;
  // As v1::Options'.
  int64_t max_reply_bytes = 0;

  // The RunRequest. Large inputs in a region are named by their spans if `by_span`. Others that are
  // larger than `inline_bytes` are left without their elements.
  v1::RunRequest ToMessage(int64_t inline_bytes, bool by_span = false) const;
};

// With `by_span`, what lies in a region is not sent, and the daemon fills an `into` that lies in
// one.
absl::StatusOr<Reply> RunUnary(const Attempt& attempt, bool by_span = false);
absl::StatusOr<Reply> RunStream(const Attempt& attempt, bool by_span = false);

absl::StatusOr<Reply> RunFlow(const Attempt& attempt);

// Stores the inputs, runs on them there, and fetches the outputs. `transport` is as an
// ArrayTransfer's.
absl::StatusOr<Reply> RunThroughStore(const Attempt& attempt, Transport transport);

}  // namespace gpulane::client
