#include "server/rpc/unary_call.h"

#include <utility>

#include "base/status_macros.h"

namespace gpulane::server {

ReadingReactor* UnaryCall::Start(std::unique_ptr<RpcCall> call, Serve serve) {
  const auto reactor = std::make_shared<UnaryCall>(std::move(call), std::move(serve));
  reactor->self_ = reactor;
  if (const absl::Status& refusal = reactor->call_->refusal(); !refusal.ok()) {
    reactor->Answer(refusal);
  } else {
    reactor->StartRead(&reactor->request_);
    reactor->call_->Watch(reactor);
  }
  return reactor.get();
}

UnaryCall::UnaryCall(std::unique_ptr<RpcCall> call, Serve serve)
    : call_(std::move(call)),
      serve_(std::move(serve)),
      stall_timer_(call_->state().options.stalls) {}

void UnaryCall::Answer(const absl::Status& status) {
  {
    const MutexLock lock(mutex_);
    phase_ = Phase::kReplying;
    stall_timer_.Restart(reply_bytes());
  }
  Finish(call_->ToGrpcStatus(status));
}

void UnaryCall::OnReadDone(bool ok) {
  {
    const MutexLock lock(mutex_);
    if (phase_ != Phase::kReading) return;
    phase_ = Phase::kWorking;
  }
  const absl::Status served = ok ? serve_(*this, request_) : InvalidArgument("no request came");
  if (!served.ok()) Answer(served);
}

void UnaryCall::OnDone() {
  call_->OnDone();
  self_.reset();
}

void UnaryCall::Abort(const absl::Status& reason) {
  MutexLock lock(mutex_);
  const bool reading = phase_ == Phase::kReading;
  if (reading) phase_ = Phase::kWorking;
  lock.Unlock();
  reading ? Answer(reason) : CancelJob(reason);
}

void UnaryCall::CheckTimeouts(Clock::time_point now) {
  MutexLock lock(mutex_);
  const Phase phase = phase_;
  const absl::Status stalled = stall_timer_.Charge(now, phase != Phase::kWorking);
  lock.Unlock();
  if (!stalled.ok()) phase == Phase::kReading ? Abort(stalled) : call_->ForceCancel(stalled);
}

}  // namespace gpulane::server
