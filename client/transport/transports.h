// The transports, which carry a Request. Each gives the same Reply.
#pragma once

#include "client/rpc/daemon.h"
#include "client/transport/flowing_inputs.h"

namespace gpulane::client {

// The RunRequest, with no input's elements.
v1::RunRequest Outline(const Request& request, const CallOptions& options);

// One call to the daemon. `deadline` stands for the options' timeout.
struct Attempt {
  Daemon& daemon;
  const Request& request;
  const CallOptions& options;
  absl::Time deadline;
  Requirement needed;
  // As v1::Options'.
  int64_t max_reply_bytes = 0;

  // The RunRequest. Large inputs in a region are named by their spans if `by_span`. Others that are
  // larger than `inline_bytes` are left without their elements.
  v1::RunRequest ToMessage(int64_t inline_bytes, bool by_span = false) const;

  // The header of a flow in which these inputs flow.
  v1::RunRequest ToFlow(const FlowingInputs& flowing) const;

  // The header of a flow in which the inputs of no rows yet flow, and their positions.
  v1::RunRequest ToEndlessFlow(std::vector<int>& flowing) const;

  // Refuses the work of a daemon that is older than `needed`, and deletes what that has stored. A
  // proxy may hide one behind a newer daemon's answer.
  absl::Status CheckRevision(const Reply& reply) const;
};

// With `by_span`, what lies in a region is not sent, and the daemon fills an `into` that lies in
// one.
absl::StatusOr<Reply> RunUnary(const Attempt& attempt, bool by_span = false);
absl::StatusOr<Reply> RunStream(const Attempt& attempt, bool by_span = false);

// The largest input flows or, if the daemon refuses that, the first.
absl::StatusOr<Reply> RunFlow(const Attempt& attempt);

// Stores the inputs, runs on them there, and fetches the outputs. `transport` is as an
// ArrayTransfer's.
absl::StatusOr<Reply> RunThroughStore(const Attempt& attempt, Transport transport,
                                      bool by_span = false);

absl::StatusOr<v1::Description> Describe(const Attempt& attempt);

}  // namespace gpulane::client
