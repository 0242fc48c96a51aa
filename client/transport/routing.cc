#include "client/transport/routing.h"

#include "absl/time/clock.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

// A slow link that is split eight ways may be too slow for the daemon. One of revision 1 gives no
// reason, and neither does a call that is cut off.
bool Stalled(const absl::Status& status, absl::Time deadline) {
  return absl::IsDeadlineExceeded(status) &&
         (ReasonOf(status) == kStalled || absl::Now() < deadline);
}

// Whether the call is past a limit that is the same for every transport but the flow.
bool OnlyFlowCouldHelp(const absl::Status& status) {
  const std::string reason = ReasonOf(status);
  return reason == kTooMuchWork || reason == kArrayTooLarge;
}

// Whether a call that failed so on its way through the store might yet work as one stream: the
// store is full, a proxy spreads the ranges over several daemons, or it lets only some methods
// pass.
bool StoreIsUnavailable(const absl::Status& status, absl::Time deadline) {
  if (OnlyFlowCouldHelp(status) || ReasonOf(status) == kDaemonTooOld) return false;
  return absl::IsResourceExhausted(status) || absl::IsNotFound(status) ||
         absl::IsFailedPrecondition(status) || absl::IsUnimplemented(status) ||
         absl::IsPermissionDenied(status) || Stalled(status, deadline);
}

// By the first transport that takes it, of those that have all of it on the device at once.
absl::StatusOr<Reply> RunWhole(const Attempt& attempt, int64_t unshared_bytes, bool by_span) {
  // The store would put the copies in other calls, and a stream feeds a GPU too slowly for its
  // copies and kernels to meet.
  const bool timeline = attempt.options.timeline;
  if (unshared_bytes <= kMaxUnaryBytes || timeline) {
    // Small or stored inputs may give a large result, which only the daemon can tell.
    Attempt modest = attempt;
    if (!timeline) modest.max_reply_bytes = kMaxStreamBytes;
    absl::StatusOr<Reply> reply = RunUnary(modest, by_span);
    if (!absl::IsResourceExhausted(reply.status()) || OnlyFlowCouldHelp(reply.status()))
      return reply;
  }
  if ((unshared_bytes <= kMaxUnaryBytes || unshared_bytes > kMaxStreamBytes) && !timeline) {
    absl::StatusOr<Reply> reply = RunThroughStore(attempt, Transport::kAuto, by_span);
    if (!StoreIsUnavailable(reply.status(), attempt.deadline)) return reply;
    // A proxy may have gained daemons. The next call then need not find that out again.
    if (absl::IsNotFound(reply.status()))
      attempt.daemon.CheckSingleDaemon(attempt.deadline, /*afresh=*/true).IgnoreError();
  }
  return RunStream(attempt, by_span);
}

absl::StatusOr<Reply> RunWholeOrAsFlow(const Attempt& attempt, int64_t unshared_bytes,
                                       bool by_span) {
  absl::StatusOr<Reply> reply = RunWhole(attempt, unshared_bytes, by_span);
  const bool may_flow = MayFallBackToFlow(attempt.options, unshared_bytes);
  if (!absl::IsResourceExhausted(reply.status()) || !may_flow) return reply;
  absl::StatusOr<Reply> flowed = RunFlow(attempt);
  if (!RefusesFlow(flowed.status())) return flowed;
  return Reworded(reply.status(), absl::StrCat(reply.status().message(),
                                               ". As a flow: ", flowed.status().message()));
}

}  // namespace

bool MayFallBackToFlow(const CallOptions& options, int64_t unshared_bytes) {
  return !options.store && unshared_bytes > kInlineBytes;
}

absl::StatusOr<Reply> Route(const Attempt& attempt) {
  const CallOptions& options = attempt.options;
  if (options.store) RETURN_IF_ERROR(attempt.daemon.CheckSingleDaemon(attempt.deadline));
  bool shares = options.into && attempt.daemon.SpanOf(options.into->bytes());
  int64_t unshared_bytes = 0;
  for (const NamedArray& input : attempt.request.inputs) {
    if (!input.handle.empty()) continue;
    const int64_t bytes = std::ssize(input.array.bytes());
    const bool shared = bytes > kInlineBytes && attempt.daemon.SpanOf(input.array.bytes());
    shares |= shared;
    unshared_bytes += shared ? 0 : bytes;
  }
  switch (options.transport) {
    case Transport::kUnary: return RunUnary(attempt);
    case Transport::kStream: return RunStream(attempt);
    case Transport::kFlow: return RunFlow(attempt);
    case Transport::kParallel: return RunThroughStore(attempt, Transport::kParallel);
    case Transport::kShared:
      if (!shares) return RunThroughStore(attempt, Transport::kShared);
      break;
    case Transport::kAuto: break;
  }
  return RunWholeOrAsFlow(attempt, unshared_bytes, shares);
}

absl::Status MoveStored(Daemon& daemon, int64_t bytes, const CallOptions& options,
                        absl::Time deadline, absl::FunctionRef<absl::Status(ArrayTransfer&)> move) {
  if (options.transport == Transport::kUnary || options.transport == Transport::kFlow)
    return InvalidArgument(
        "a stored array moves only by the transports stream, parallel and shared");
  const auto by = [&](Transport transport) -> absl::Status {
    ASSIGN_OR_RETURN(const auto transfer,
                     ArrayTransfer::Create(daemon, transport, deadline, options));
    return move(*transfer);
  };
  if (options.transport != Transport::kAuto) return by(options.transport);
  if (bytes > kMaxStreamBytes) {
    // Through a proxy, the other connections may lead to other daemons.
    if (absl::Status status = by(Transport::kAuto);
        !absl::IsNotFound(status) && !Stalled(status, deadline))
      return status;
  }
  return by(Transport::kStream);
}

}  // namespace gpulane::client
