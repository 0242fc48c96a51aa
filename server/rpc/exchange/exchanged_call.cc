#include "server/rpc/exchange/exchanged_call.h"

#include <utility>

#include "base/reason.h"
#include "base/status_macros.h"
#include "server/codec/unknown_fields.h"
#include "server/rpc/describe.h"

namespace gpulane::server {
namespace {

// More than the part of it that the log takes.
constexpr size_t kMaxTraceparentBytes = 64;

// The RPC that it counts as.
Rpc RpcOf(const v1::ExchangeRequest& request) {
  if (request.has_run()) return {"Run", Rpc::Kind::kWork, /*streams=*/false};
  if (request.has_describe()) return {"Describe", Rpc::Kind::kWork, /*streams=*/false};
  return {"DeleteArray", Rpc::Kind::kQuery, /*streams=*/false};
}

Clock::time_point DeadlineOf(const v1::ExchangeRequest& request) {
  const std::chrono::duration<double> timeout(request.timeout_seconds());
  return timeout.count() > 0 ? DeadlineAfter(timeout) : Clock::time_point::max();
}

}  // namespace

v1::Failure EncodeFailure(const absl::Status& status, const Call& call) {
  v1::Failure failure;
  // The two sets of codes have the same numbers.
  failure.set_code(status.raw_code());
  failure.set_message(Sanitize(status.message()));
  failure.set_reason(ReasonOf(status));
  failure.set_request_id(call.request_id());
  return failure;
}

ExchangedCall::ExchangedCall(Exchange& exchange, const v1::ExchangeRequest& request)
    : exchange_(exchange),
      carrier_(exchange.carrier_.Share()),
      id_(request.id()),
      call_(exchange.stream_.state(), exchange.stream_.peer(), RpcOf(request), DeadlineOf(request),
            request.traceparent().substr(0, kMaxTraceparentBytes)),
      windows_(request.has_windows() ? std::make_shared<RegionWindows>(
                                           call_.state().options.stalls,
                                           std::bind_front(&ExchangedCall::SendProgress, this))
                                     : nullptr) {}

void ExchangedCall::Serve(const v1::ExchangeRequest& request, int64_t bytes,
                          RunInSubmit run_in_submit) {
  // Only a run that has started is answered later.
  const absl::Status started = Start(request, bytes, run_in_submit);
  if (!started.ok() || !request.has_run()) Answer(started);
}

absl::Status ExchangedCall::Start(const v1::ExchangeRequest& request, int64_t bytes,
                                  RunInSubmit run_in_submit) {
  RETURN_IF_ERROR(call_.refusal());
  RETURN_IF_ERROR(CheckMessageSize(call_.state(), "request", bytes));
  RETURN_IF_ERROR(CheckFieldsKnown(request));
  if (!(request.timeout_seconds() >= 0)) {
    return InvalidArgument("timeout_seconds is ", request.timeout_seconds(),
                           " but must be 0 or more");
  }
  if (windows_ && !request.has_run()) return InvalidArgument("only a run has windows");
  if (request.has_describe()) {
    ASSIGN_OR_RETURN(*response_.mutable_description(), Describe(call_, request.describe()));
    return ChargeReply(static_cast<int64_t>(response_.ByteSizeLong()));
  }
  if (!request.has_run()) return absl::OkStatus();
  if (windows_) RETURN_IF_ERROR(windows_->Open(request.windows(), call_.resources()));
  return StartWholeRun(
      *this, {.request = request.run(),
              .message_bytes = bytes,
              .run_in_submit = windows_ ? RunInSubmit::kNever : run_in_submit,
              .windows = windows_,
              .reply = [this](v1::RunResponse& run) { response_.mutable_run()->Swap(&run); }});
}

void ExchangedCall::Advance(const v1::WindowProgress& progress) {
  const absl::Status taken = windows_ ? Within("progress", windows_->Advance(progress))
                                      : InvalidArgument("only a call with windows has progress");
  taken.ok() ? call_.job().Wake() : CancelJob(taken);
}

void ExchangedCall::CheckTimeouts(Clock::time_point now) {
  // A job that waits does not look at its deadline.
  if (now >= call_.deadline()) return CancelJob(absl::CancelledError());
  if (windows_ == nullptr) return;
  if (const absl::Status stalled = windows_->CheckStall(now); !stalled.ok()) CancelJob(stalled);
}

void ExchangedCall::SendProgress(v1::WindowProgress progress) {
  v1::ExchangeResponse message;
  message.set_id(id_);
  message.mutable_progress()->Swap(&progress);
  exchange_.carrier_.Send(std::move(message), nullptr);
}

void ExchangedCall::Answer(const absl::Status& status) {
  const absl::Status outcome = call_.Conclude(status);
  if (windows_) windows_->Close();
  response_.set_id(id_);
  if (!outcome.ok()) *response_.mutable_failure() = EncodeFailure(outcome, call_);
  // First, so that a caller that is at its limit finds the place free when it hears of this.
  call_.Close(outcome);
  exchange_.Answer(std::move(response_), TakeReplyMemory());
}

}  // namespace gpulane::server
