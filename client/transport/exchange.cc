#include "client/transport/exchange.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "client/transport/array_transfer.h"
#include "client/transport/chunks.h"
#include "client/transport/routing.h"
#include "client/transport/windows.h"

namespace gpulane::client {
namespace {

using Carrier = Exchanges::Carrier;

// Up to this size, the inputs are copied in before the call begins, and the results out after.
constexpr int64_t kMaxWholeBytes = kMiB;
// Results that find no room in the region come in the answer, up to this size.
constexpr int64_t kMaxAnswerBytes = kMiB;
// Of both windows together.
constexpr int64_t kMinWindowsBytes = kMiB / 2;
// For results that nothing tells the size of.
constexpr int64_t kGuessedBytes = 16 * kMiB;
constexpr int64_t kAlignment = 256;
// An exchange can end just as a call is sent, and so can the next that was lying idle.
constexpr int kTries = 3;
// How long a call that gives up waits for its answer, to delete what that may have stored.
constexpr absl::Duration kGrace = absl::Milliseconds(200);

// Sends a run, and has `await` wait for its answer. Unless this is OK, the daemon may still be
// using the call's regions.
absl::StatusOr<v1::ExchangeResponse> Converse(
    const Attempt& attempt, ExchangeCall& call, v1::ExchangeRequest request,
    absl::FunctionRef<absl::StatusOr<v1::ExchangeResponse>(const WaitLimit&)> await) {
  const WaitLimit limit{attempt.deadline, attempt.options.stop};
  if (attempt.deadline != absl::InfiniteFuture())
    request.set_timeout_seconds(absl::ToDoubleSeconds(attempt.deadline - absl::Now()));
  RETURN_IF_ERROR(limit.Check());
  RETURN_IF_ERROR(call.Send(std::move(request), limit));
  absl::StatusOr<v1::ExchangeResponse> answer = await(limit);
  const absl::Status& status = answer.status();
  if (!absl::IsCancelled(status) && !absl::IsDeadlineExceeded(status)) return answer;
  if (limit.Check().ok()) return answer;

  const WaitLimit grace{absl::Now() + kGrace};
  v1::ExchangeRequest cancel;
  cancel.mutable_cancel();
  absl::StatusOr<v1::ExchangeResponse> late =
      call.Send(std::move(cancel), grace).ok() ? call.Receive(grace) : status;
  while (late.ok() && late->has_progress()) late = call.Receive(grace);
  if (!late.ok()) return status;
  for (const v1::NamedArray& output : late->run().outputs()) {
    if (!output.array().handle().empty()) Discard(attempt.daemon, output.array().handle());
  }
  late->mutable_failure()->set_code(status.raw_code());
  late->mutable_failure()->set_message(status.message());
  return late;
}

absl::StatusOr<Reply> Collect(const Attempt& attempt, const v1::ExchangeResponse& answer,
                              OutputCollector collector, Transport transport) {
  if (answer.failure().code() != 0) return FromFailure(answer.failure());
  for (const v1::NamedArray& output : answer.run().outputs())
    RETURN_IF_ERROR(collector.Begin(output).status());
  Reply reply{.report = answer.run().report(), .transport = transport};
  ASSIGN_OR_RETURN(reply.outputs, std::move(collector).Finish());
  RETURN_IF_ERROR(attempt.CheckRevision(reply));
  return reply;
}

// Over gRPC, with the elements in the messages.
absl::StatusOr<Reply> RunOnStream(const Attempt& attempt) {
  const CallOptions& options = attempt.options;
  if (options.store) RETURN_IF_ERROR(attempt.daemon.CheckSingleDaemon(attempt.deadline));
  v1::ExchangeRequest request;
  v1::RunRequest& run = *request.mutable_run();
  run = attempt.ToMessage(std::numeric_limits<int64_t>::max(), /*by_span=*/true);
  RETURN_IF_ERROR(CheckFitsMessage(run));
  if (options.transport == Transport::kAuto && !options.timeline)
    run.mutable_options()->set_max_reply_bytes(kMaxStreamBytes);
  OutputCollector collector(options.into, run.options());
  const auto call = attempt.daemon.exchanges().NewStreamCall(attempt.daemon.stub());
  ASSIGN_OR_RETURN(const v1::ExchangeResponse answer,
                   Converse(
                       attempt, *call, std::move(request),
                       [&](const WaitLimit& limit) { return call->Receive(limit); }));
  return Collect(attempt, answer, std::move(collector), Transport::kExchange);
}

// Over the Unix socket, with large arrays in the client's region.
class LocalRun {
 public:
  explicit LocalRun(const Attempt& attempt) : attempt_(attempt) {
    v1::RunRequest& run = *request_.mutable_run() =
        attempt.ToMessage(kInlineBytes, /*by_span=*/true);
    int64_t stored_bytes = 0;
    for (int i = 0; i < run.inputs_size(); ++i) {
      const NamedArray& input = attempt.request.inputs[i];
      const int64_t bytes = std::ssize(input.array.bytes());
      if (!input.handle.empty()) {
        stored_bytes += bytes;
      } else if (bytes > kInlineBytes && !run.inputs(i).array().has_region()) {
        large_.push_back(i);
        input_bytes_ += bytes;
      }
    }
    const CallOptions& options = attempt.options;
    if (options.store || run.options().has_output_region()) return;
    expected_bytes_ = options.into ? std::ssize(options.into->bytes())
                                   : std::max(input_bytes_, std::min(stored_bytes, kGuessedBytes));
  }

  absl::StatusOr<Reply> Run() && {
    if (std::max(input_bytes_, expected_bytes_) > kMaxWholeBytes) return InWindows();
    absl::StatusOr<Reply> reply = Whole();
    // Small inputs may give a large result, which only the daemon can tell.
    if (ReasonOf(reply.status()) != kMessageTooLarge) return reply;
    LocalRun again(attempt_);
    again.expected_bytes_ = kGuessedBytes;
    return again.InWindows();
  }

 private:
  absl::StatusOr<Reply> Whole() {
    RETURN_IF_ERROR(Connect());
    v1::RunRequest& run = *request_.mutable_run();
    run.mutable_options()->set_max_reply_bytes(kMaxAnswerBytes);
    OutputCollector collector(attempt_.options.into, run.options());
    const auto await = [&](const WaitLimit& limit) { return connection_->Receive(limit); };
    if (large_.empty() && expected_bytes_ <= kInlineBytes) {
      ASSIGN_OR_RETURN(const v1::ExchangeResponse answer, Call(nullptr, await));
      return Collect(attempt_, answer, std::move(collector), Transport::kLocal);
    }

    // Twice, for results of a wider type.
    const int64_t needed = input_bytes_ + kAlignment * std::ssize(large_) + 2 * expected_bytes_;
    ASSIGN_OR_RETURN(const Arena::Lease lease, Lease(needed, needed));
    std::span<char> unused = lease.memory();
    for (const int input : large_) {
      const std::span<const char> bytes = attempt_.request.inputs[input].array.bytes();
      std::ranges::copy(bytes, unused.data());
      *run.mutable_inputs(input)->mutable_array()->mutable_region() =
          lease.region().SpanOf(unused.first(bytes.size()));
      unused = unused.subspan((bytes.size() + kAlignment - 1) / kAlignment * kAlignment);
    }
    if (expected_bytes_ > 0) {
      *run.mutable_options()->mutable_output_region() = lease.region().SpanOf(unused);
      collector.CopyFrom(run.options().output_region(), unused);
    }
    ASSIGN_OR_RETURN(const v1::ExchangeResponse answer, Call(&lease, await));
    return Collect(attempt_, answer, std::move(collector), Transport::kLocal);
  }

  absl::StatusOr<Reply> InWindows() {
    RETURN_IF_ERROR(Connect());
    Exchanges& exchanges = attempt_.daemon.exchanges();
    const int64_t share = std::max(exchanges.arena().FairShare(), kMinWindowsBytes) / 2;
    const int64_t inward = std::clamp(input_bytes_, kMinWindowsBytes / 2, share);
    const int64_t outward = std::clamp(expected_bytes_, kMinWindowsBytes / 2, share);
    ASSIGN_OR_RETURN(const Arena::Lease lease, Lease(inward + outward, kMinWindowsBytes));
    const std::span<char> both = lease.memory();
    const int64_t middle = std::ssize(both) * inward / (inward + outward) / kAlignment * kAlignment;
    *request_.mutable_windows()->mutable_input() = lease.region().SpanOf(both.first(middle));
    *request_.mutable_windows()->mutable_output() = lease.region().SpanOf(both.subspan(middle));

    OutputCollector collector(attempt_.options.into, request_.run().options());
    Windows windows(both.first(middle), both.subspan(middle), collector, exchanges.copiers(),
                    attempt_.options.progress);
    for (const int input : std::views::reverse(large_))
      windows.AddInput(attempt_.request.inputs[input].array.bytes());
    const auto await = [&](const WaitLimit& limit) { return windows.Pump(*connection_, limit); };
    ASSIGN_OR_RETURN(const v1::ExchangeResponse answer, Call(&lease, await));
    return Collect(attempt_, answer, std::move(collector), Transport::kLocal);
  }

  absl::Status Connect() {
    ASSIGN_OR_RETURN(connection_,
                     attempt_.daemon.Connection({attempt_.deadline, attempt_.options.stop}));
    return absl::OkStatus();
  }

  absl::StatusOr<Arena::Lease> Lease(int64_t wanted, int64_t least) {
    Daemon& daemon = attempt_.daemon;
    Arena& arena = daemon.exchanges().arena();
    const auto open = [&](int64_t bytes) {
      return daemon.OpenRegion(bytes, attempt_.deadline, LocalSocket::InChild::kClosed);
    };
    absl::Status refusal;
    // With no other transport to turn to, it waits for other calls to give their ranges back.
    for (bool waits = true; waits;) {
      if (!refusal.ok()) absl::SleepFor(absl::Milliseconds(1));
      RETURN_IF_ERROR((WaitLimit{attempt_.deadline, attempt_.options.stop}.Check()));
      waits = attempt_.options.transport == Transport::kLocal && (refusal.ok() || arena.busy());
      absl::StatusOr<Arena::Lease> lease = arena.Take(wanted, least, open);
      if (!absl::IsResourceExhausted(lease.status()) && !IsDenied(lease.status())) return lease;
      refusal = lease.status();
    }
    daemon.exchanges().ReturnConnection(std::move(connection_));
    return NoExchange(refusal);
  }

  absl::StatusOr<v1::ExchangeResponse> Call(
      const Arena::Lease* lease,
      absl::FunctionRef<absl::StatusOr<v1::ExchangeResponse>(const WaitLimit&)> await) {
    auto answer = Converse(attempt_, *connection_, std::move(request_), await);
    if (answer.ok()) {
      attempt_.daemon.exchanges().ReturnConnection(std::move(connection_));
    } else if (lease != nullptr && ReasonOf(answer.status()) != kExchangeExpired) {
      lease->Forfeit();
    }
    return answer;
  }

  const Attempt& attempt_;
  v1::ExchangeRequest request_;
  // The inputs that pass through the region, and their size.
  std::vector<int> large_;
  int64_t input_bytes_ = 0;
  // A guess at the size of the results that do.
  int64_t expected_bytes_ = 0;
  std::unique_ptr<LocalConnection> connection_;
};

// `refused` tells of an error that is the carrier's, and not the call's.
absl::StatusOr<Reply> RunBy(Carrier carrier, const Attempt& attempt, bool& refused) {
  Exchanges& exchanges = attempt.daemon.exchanges();
  for (int tries = 0; tries < kTries; ++tries) {
    absl::StatusOr<Reply> reply =
        carrier == Carrier::kLocal ? LocalRun(attempt).Run() : RunOnStream(attempt);
    absl::Status status = reply.status();
    refused = TakeNoExchange(status);
    if (refused) exchanges.NoteRefusal(carrier, status);
    if (refused) return status;
    // The address may lead to another daemon than the one that has the region.
    const bool moved =
        tries + 1 < kTries && ReasonOf(status) == kUnknownRegion && exchanges.arena().Forget();
    if (!moved && ReasonOf(status) != kExchangeExpired) return reply;
    // Those that lay idle beside it have ended too.
    exchanges.CloseIdleConnections();
  }
  return absl::UnavailableError(attempt.daemon.address() +
                                " ends each exchange before its first call");
}

bool IsSmall(const Attempt& attempt) {
  int64_t bytes = 0;
  for (const NamedArray& input : attempt.request.inputs) {
    // What a request of no steps reads, it moves.
    if (!input.array.on_device() && (input.handle.empty() || attempt.request.steps.empty()))
      bytes += std::ssize(input.array.bytes());
  }
  return bytes <= kMaxUnaryBytes;
}

}  // namespace

std::optional<absl::StatusOr<Reply>> RunIfExchanged(const Attempt& attempt) {
  const Transport transport = attempt.options.transport;
  bool refused = false;
  if (transport == Transport::kLocal || transport == Transport::kExchange) {
    absl::StatusOr<Reply> reply = RunBy(
        transport == Transport::kLocal ? Carrier::kLocal : Carrier::kStream, attempt, refused);
    if (!absl::IsUnimplemented(reply.status())) return reply;
    return Requirement{2, "Exchange"}.Refusal(attempt.daemon.address());
  }
  if (transport != Transport::kAuto) return std::nullopt;
  Exchanges& exchanges = attempt.daemon.exchanges();
  for (const Carrier carrier : {Carrier::kLocal, Carrier::kStream}) {
    const bool promising =
        carrier == Carrier::kLocal
            ? exchanges.MayBeLocal()
            : !attempt.daemon.balanced() && IsSmall(attempt) && exchanges.RepaysStream();
    if (!promising) continue;
    absl::StatusOr<Reply> reply = RunBy(carrier, attempt, refused);
    if (refused) continue;
    if (ReasonOf(reply.status()) == kMessageTooLarge) break;
    return reply;
  }
  return std::nullopt;
}

}  // namespace gpulane::client
