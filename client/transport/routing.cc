#include "client/transport/routing.h"

#include "absl/time/clock.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "client/transport/chunks.h"
#include "client/transport/exchange.h"

namespace gpulane::client {
namespace {

// A slow link that is split eight ways may be too slow for the daemon. One of revision 1 gives no
// reason, and neither does a call that is cut off.
bool Stalled(const absl::Status& status, absl::Time deadline) {
  const std::string reason = ReasonOf(status);
  return absl::IsDeadlineExceeded(status) &&
         (reason == kStalled || (reason != kRanTooLong && absl::Now() < deadline));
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
  return absl::IsResourceExhausted(status) || absl::IsNotFound(status) || IsDenied(status) ||
         Stalled(status, deadline);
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

absl::StatusOr<Reply> RunByRpcs(const Attempt& attempt, int64_t unshared_bytes, bool shares) {
  if (attempt.options.store) RETURN_IF_ERROR(attempt.daemon.CheckSingleDaemon(attempt.deadline));
  switch (attempt.options.transport) {
    case Transport::kUnary: return RunUnary(attempt);
    case Transport::kStream: return RunStream(attempt);
    case Transport::kFlow: return RunFlow(attempt);
    case Transport::kParallel: return RunThroughStore(attempt, Transport::kParallel);
    case Transport::kShared:
      if (!shares) return RunThroughStore(attempt, Transport::kShared);
      break;
    case Transport::kAuto:
    case Transport::kLocal:
    case Transport::kExchange: break;
  }
  return RunWhole(attempt, unshared_bytes, shares);
}

// The other transports would have to read or write such an array on the host.
absl::StatusOr<Reply> RunWithDeviceArrays(const Attempt& attempt) {
  const Transport transport = attempt.options.transport;
  if (transport == Transport::kParallel || transport == Transport::kShared ||
      transport == Transport::kFlow) {
    return InvalidArgument("the transport ", NameOf(transport), " takes no array on a device");
  }
  if (std::optional<absl::StatusOr<Reply>> reply = RunIfExchanged(attempt))
    return *std::move(reply);
  return transport == Transport::kUnary ? RunUnary(attempt) : RunStream(attempt);
}

// Has `move` put or get one stored array of this size, by RPCs of its own.
absl::Status MoveStored(Daemon& daemon, int64_t bytes, const CallOptions& options,
                        absl::Time deadline, absl::FunctionRef<absl::Status(ArrayTransfer&)> move) {
  if (options.transport == Transport::kUnary || options.transport == Transport::kFlow)
    return InvalidArgument(
        "a stored array moves only by the transports stream, parallel and shared, or by local and "
        "exchange");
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

}  // namespace

bool MayFallBackToFlow(const CallOptions& options, int64_t unshared_bytes) {
  return !options.store && unshared_bytes > kInlineBytes;
}

absl::StatusOr<Reply> Route(const Attempt& attempt) {
  const CallOptions& options = attempt.options;
  if (!ArraysOnDevice(attempt.request, options).empty()) return RunWithDeviceArrays(attempt);
  bool shares = options.into && attempt.daemon.SpanOf(options.into->bytes());
  int64_t unshared_bytes = 0;
  for (const NamedArray& input : attempt.request.inputs) {
    if (!input.handle.empty()) continue;
    const int64_t bytes = std::ssize(input.array.bytes());
    const bool shared = bytes > kInlineBytes && attempt.daemon.SpanOf(input.array.bytes());
    shares |= shared;
    unshared_bytes += shared ? 0 : bytes;
  }
  std::optional<absl::StatusOr<Reply>> exchanged = RunIfExchanged(attempt);
  absl::StatusOr<Reply> reply =
      exchanged ? *std::move(exchanged) : RunByRpcs(attempt, unshared_bytes, shares);

  const bool free =
      options.transport == Transport::kAuto || (options.transport == Transport::kShared && shares);
  if (!absl::IsResourceExhausted(reply.status()) || !free ||
      !MayFallBackToFlow(options, unshared_bytes))
    return reply;
  absl::StatusOr<Reply> flowed = RunFlow(attempt);
  if (!RefusesFlow(flowed.status())) return flowed;
  return Reworded(reply.status(), absl::StrCat(reply.status().message(),
                                               ". As a flow: ", flowed.status().message()));
}

absl::StatusOr<v1::StoredArray> PutArray(Daemon& daemon, const Array& array, CallOptions options,
                                         absl::Time deadline) {
  options.store = true;
  options.into.reset();
  const Request request{.inputs = {{"input", array}}, .outputs = {"input"}};
  const Attempt attempt{daemon, request, options, deadline};
  if (auto reply = array.on_device() ? RunWithDeviceArrays(attempt) : RunIfExchanged(attempt)) {
    RETURN_IF_ERROR(reply->status());
    // Only that tells its expiry.
    const std::string& handle = (*reply)->outputs[0].handle;
    const absl::StatusOr<v1::ListArraysResponse> listed = daemon.ListArrays(handle, deadline);
    if (listed.ok() && listed->arrays_size() == 1) return listed->arrays(0);
    Discard(daemon, handle);
    return listed.ok() ? Malformed() : listed.status();
  }
  RETURN_IF_ERROR(daemon.CheckSingleDaemon(deadline));
  v1::StoredArray stored;
  const auto put = [&](ArrayTransfer& transfer) -> absl::Status {
    ASSIGN_OR_RETURN(stored, transfer.Put(array, options.device, options.expiry));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(MoveStored(daemon, std::ssize(array.bytes()), options, deadline, put));
  return stored;
}

absl::StatusOr<Array> GetArray(Daemon& daemon, const std::string& handle, CallOptions options,
                               absl::Time deadline) {
  ASSIGN_OR_RETURN(const auto listed, daemon.ListArrays(handle, deadline));
  if (listed.arrays_size() != 1) return Malformed();
  const v1::StoredArray& stored = listed.arrays(0);
  ASSIGN_OR_RETURN(Array array,
                   Array::Allocate(stored.dtype(), {stored.shape().begin(), stored.shape().end()}));
  options.store = false;
  options.device.reset();
  options.into = array;
  const Request request{.inputs = {{"input", array, handle}}, .outputs = {"input"}};
  const auto reply = RunIfExchanged({daemon, request, options, deadline});
  // A daemon that stops takes no more runs, but it still serves downloads.
  const bool downloads =
      !reply || (ReasonOf(reply->status()) == kDraining && options.transport == Transport::kAuto);
  const auto get = [&](ArrayTransfer& transfer) { return transfer.Get(handle, array); };
  RETURN_IF_ERROR(downloads ? MoveStored(daemon, std::ssize(array.bytes()), options, deadline, get)
                            : reply->status());
  return array;
}

}  // namespace gpulane::client
