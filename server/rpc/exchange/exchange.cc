#include "server/rpc/exchange/exchange.h"

#include <utility>

#include "base/reason.h"
#include "base/status_macros.h"
#include "server/codec/unknown_fields.h"
#include "server/rpc/exchange/exchanged_call.h"

namespace gpulane::server {

void Exchange::Accept(const v1::ExchangeRequest& request, int64_t bytes,
                      RunInSubmit run_in_submit) {
  DeleteArrays(request);
  const bool steers = request.has_cancel() || request.has_progress();
  if (request.id() != 0 && !steers) return Begin(request, bytes, run_in_submit);
  // No call answers for this message, so a fault in it ends the exchange.
  if (const absl::Status known = CheckFieldsKnown(request); !known.ok()) return Abort(known);
  if (request.has_run() || request.has_describe())
    return Abort(InvalidArgument("a call needs an id that is not 0"));
  if (const std::shared_ptr<ExchangedCall> call = Find(request.id())) {
    request.has_cancel() ? call->Abort(absl::CancelledError()) : call->Advance(request.progress());
  }
}

void Exchange::DeleteArrays(const v1::ExchangeRequest& request) const {
  if (request.delete_handles().empty() || !stream_.CheckCredentials().ok()) return;
  const CallerResources& resources = stream_.resources();
  for (const std::string& handle : request.delete_handles())
    resources.arrays->Delete(resources.owner, handle).IgnoreError();
}

void Exchange::Begin(const v1::ExchangeRequest& request, int64_t bytes, RunInSubmit run_in_submit) {
  MutexLock lock(mutex_);
  if (ended_) return;
  if (calls_.contains(request.id())) {
    lock.Unlock();
    return Abort(InvalidArgument("the id ", request.id(), " is that of an unanswered call"));
  }
  const auto call = std::make_shared<ExchangedCall>(*this, request);
  calls_.emplace(request.id(), call);
  ++unanswered_;
  // A caller that has several calls under way is better served by reading its next message.
  const bool alone = calls_.size() == 1;
  const std::optional<absl::Status> closed = closed_;
  lock.Unlock();

  if (call->call().refusal().ok()) call->call().Watch(call);
  if (!closed) return call->Serve(request, bytes, alone ? run_in_submit : RunInSubmit::kNever);
  call->Answer(!closed->ok() ? *closed
                             : Unavailable(kExchangeExpired,
                                           "this exchange takes no more calls; open another"));
}

void Exchange::Answer(v1::ExchangeResponse message, ReplyBudget::Share memory) {
  // Declared first, because the call keeps this exchange alive.
  decltype(calls_)::node_type call;
  const MutexLock lock(mutex_);
  call = calls_.extract(message.id());
  {
    const MutexUnlock unlock(mutex_);
    carrier_.Send(std::move(message), std::move(memory));
  }
  --unanswered_;
  last_used_ = Clock::now();
  EndIfDone();
}

void Exchange::Close(const absl::Status& status) {
  const MutexLock lock(mutex_);
  if (!closed_) closed_ = status;
  EndIfDone();
}

void Exchange::Abort(const absl::Status& reason) {
  Close(reason);
  for (const auto& call : Calls()) call->Abort(reason);
}

void Exchange::CheckTimeouts(Clock::time_point now, bool busy) {
  const ServerState& state = stream_.state();
  if (!state.calls->counts().serving) Close(Draining());

  const auto past = [&](Clock::time_point since, Clock::duration limit) {
    return limit != Clock::duration() && now - since > limit;
  };
  MutexLock lock(mutex_);
  if (busy || unanswered_ > 0) last_used_ = now;
  const bool idle = past(last_used_, state.options.stalls.stall_timeout);
  lock.Unlock();
  // It may have been opened on a connection that was nearly as old as one may be.
  if (idle || past(opened_, state.options.ConnectionAge() / 4)) Close(absl::OkStatus());
}

std::shared_ptr<ExchangedCall> Exchange::Find(uint64_t id) {
  const MutexLock lock(mutex_);
  const auto found = calls_.find(id);
  return found == calls_.end() ? nullptr : found->second;
}

std::vector<std::shared_ptr<ExchangedCall>> Exchange::Calls() {
  const MutexLock lock(mutex_);
  std::vector<std::shared_ptr<ExchangedCall>> calls;
  calls.reserve(calls_.size());
  for (const auto& [id, call] : calls_) calls.push_back(call);
  return calls;
}

void Exchange::EndIfDone() {
  if (!closed_ || unanswered_ > 0 || std::exchange(ended_, true)) return;
  const absl::Status status = *closed_;
  const MutexUnlock unlock(mutex_);
  carrier_.End(status);
}

}  // namespace gpulane::server
