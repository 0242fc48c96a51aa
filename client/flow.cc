#include "client/flow.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/time/clock.h"
#include "base/periodic.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/fleet/fleet.h"
#include "client/transport/chunks.h"
#include "client/transport/routing.h"

namespace gpulane::client {
namespace {

constexpr std::chrono::seconds kKeepalivePeriod(2);

absl::Status Ended() { return absl::AbortedError("the flow has ended"); }

}  // namespace

Flow::Flow(const Client& client, const Request& request, const CallOptions& options)
    : on_stop_(options.stop, [this] { Cancel(); }),
      context_(ContextUntil(absl::Now() + options.timeout, cancelled_.get_token())) {
  const absl::Time deadline = absl::Now() + options.timeout;
  const Affinity affinity = AffinityOf(request, options);
  auto chosen = client.fleet_->ChooseOnce(
      {.kind = Affinity::Kind::kNoRetry, .handles = affinity.handles, .needed = affinity.needed},
      deadline);
  read_ = chosen.status();
  if (!chosen.ok()) return;
  daemon_ = *std::move(chosen);
  needed_ = std::make_unique<Requirement>(affinity.needed);
  v1::RunStreamRequest message;
  std::vector<int> flowing;
  *message.mutable_header() = Attempt{*daemon_, request, options}.ToEndlessFlow(flowing);
  for (const int input : flowing) inputs_.push_back(request.inputs[input]);
  stream_ = daemon_->stub().Flow(context_.get());
  stream_->Write(message);
  keepalive_ = Periodically(kKeepalivePeriod, [this] { SendKeepalive(); });
}

void Flow::SendKeepalive() {
  v1::RunStreamRequest keepalive;
  keepalive.mutable_chunk();
  const MutexLock lock(writing_);
  stream_->Write(keepalive);
}

Flow::~Flow() {
  if (stream_ == nullptr) return;
  Cancel();
  keepalive_ = {};
  for (v1::RunStreamResponse unread; stream_->Read(&unread);) continue;
  stream_->Finish();
}

absl::Status Flow::Write(const Array& rows, std::string_view name) {
  if (stream_ == nullptr) return Ended();
  const auto input =
      name.empty() ? inputs_.begin() : std::ranges::find(inputs_, name, &NamedArray::name);
  if (input == inputs_.end()) return InvalidArgument("no input ", Quote(name), " flows");
  if (rows.on_device()) return InvalidArgument("the rows of a flow have to be on the host");
  const Shape& shape = input->array.shape();
  if (rows.dtype() != input->array.dtype() || rows.rank() != input->array.rank() ||
      !std::equal(shape.begin() + 1, shape.end(), rows.shape().begin() + 1)) {
    return InvalidArgument(rows.ToString(), " does not continue ", input->array.ToString());
  }
  const MutexLock lock(writing_);
  return WriteInChunks(*stream_, input->name, rows) ? absl::OkStatus() : Ended();
}

void Flow::Close() {
  keepalive_ = {};
  if (stream_ != nullptr) stream_->WritesDone();
}

std::optional<Flow::Part> Flow::Read() {
  if (stream_ == nullptr) return std::nullopt;
  for (v1::RunStreamResponse message; stream_->Read(&message);) {
    if (message.has_report()) report_ = message.report();
    if (!read_.ok() || !(message.has_output() || message.has_chunk())) continue;
    absl::StatusOr<std::optional<Part>> part = Take(message);
    read_ = part.status();
    if (!part.ok()) {
      Cancel();
    } else if (*part) {
      return *std::move(part);
    }
  }
  return std::nullopt;
}

absl::StatusOr<std::optional<Flow::Part>> Flow::Take(const v1::RunStreamResponse& message) {
  const std::string& name = message.has_output() ? message.output().name() : message.chunk().name();
  if (const v1::Array& sent = message.output().array(); message.has_output())
    outputs_[name] = {sent.dtype(), {sent.shape().begin(), sent.shape().end()}};
  if (!outputs_.contains(name)) return Malformed();
  auto& [dtype, described, bytes] = outputs_[name];
  bytes.Append(message.chunk().data());

  Shape shape = described;
  const bool flows = !shape.empty() && shape[0] == kUnknownRows;
  if (flows) shape[0] = 1;
  const absl::StatusOr<int64_t> least = BytesFor(dtype, shape);
  if (!least.ok()) return Malformed();
  if (std::ssize(bytes) < *least || (flows && *least == 0)) return std::nullopt;
  if (flows) shape[0] = std::ssize(bytes) / *least;
  ASSIGN_OR_RETURN(const Array array, Array::Allocate(dtype, std::move(shape)));
  std::span<char> unfilled = array.bytes();
  RETURN_IF_ERROR(Fill(unfilled, bytes.Subcord(0, unfilled.size())));
  bytes.RemovePrefix(array.bytes().size());
  return Part{name, array, flows};
}

absl::StatusOr<v1::Report> Flow::Finish() {
  if (stream_ == nullptr) return read_;
  keepalive_ = {};
  const absl::Status finished = FromGrpc(std::exchange(stream_, nullptr)->Finish(), *context_);
  RETURN_IF_ERROR(read_);
  RETURN_IF_ERROR(cancelled_.stop_requested() ? finished : CancelledAsUnavailable(finished));
  const auto cut_short = [](const auto& output) { return !output.second.bytes.empty(); };
  if (std::ranges::any_of(outputs_, cut_short)) return Malformed();
  if (needed_->IsMetBy(report_.revision())) return report_;
  daemon_->ForgetRevision();
  return needed_->Refusal(daemon_->address());
}

bool FallsBackToFlow(const Request& request, const CallOptions& options) {
  int64_t bytes = 0;
  for (const NamedArray& input : request.inputs)
    bytes += input.handle.empty() ? std::ssize(input.array.bytes()) : 0;
  return options.transport == Transport::kAuto && MayFallBackToFlow(options, bytes);
}

}  // namespace gpulane::client
