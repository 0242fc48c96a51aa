#include "server/rpc/exchange/grpc_carrier.h"

#include <utility>

#include "server/rpc/exchange/exchange.h"
#include "server/rpc/stream_pump.h"

namespace gpulane::server {
namespace {

class GrpcCarrier final
    : public StreamPump<ExchangeReactor, v1::ExchangeRequest, v1::ExchangeResponse>,
      public Exchange::Carrier {
 public:
  explicit GrpcCarrier(std::unique_ptr<RpcCall> call) : StreamPump(std::move(call)) {
    const MutexLock lock(mutex_);
    BeginWork();
  }

  // Unlike other streams it first answers its calls, so the caller knows which of them have run.
  void Abort(const absl::Status& reason) override { exchange_.Abort(reason); }

  void CheckTimeouts(Clock::time_point now) override {
    MutexLock lock(mutex_);
    const bool busy = writing();
    lock.Unlock();
    exchange_.CheckTimeouts(now, busy);
    CheckStall(now);
  }

 private:
  absl::Status Accept(const v1::ExchangeRequest& request) override {
    MutexLock lock(mutex_);
    // An answer that has yet to leave shows a caller with several calls under way.
    const RunInSubmit run_in_submit = writing() ? RunInSubmit::kNever : RunInSubmit::kIfTiny;
    lock.Unlock();
    exchange_.Accept(request, call().message_bytes(), run_in_submit);
    return absl::OkStatus();
  }

  absl::Status CloseInput() override { return absl::OkStatus(); }
  bool MayRead() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return waiting_messages() < Exchange::kMaxUnsent;
  }
  bool AwaitsCaller() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return writing(); }

  void DriveWork() override {
    MutexLock lock(mutex_);
    const absl::Status failed = failure();
    const bool closed = input_ended();
    lock.Unlock();
    if (!failed.ok()) return exchange_.Abort(failed);
    if (closed) exchange_.Close(absl::OkStatus());
  }

  std::shared_ptr<void> Share() override { return self(); }

  void Send(v1::ExchangeResponse message, ReplyBudget::Share memory) override {
    const auto bytes = static_cast<int64_t>(message.ByteSizeLong());
    StreamPump::Send(std::move(message), bytes, std::move(memory));
  }

  void End(const absl::Status& status) override {
    const MutexLock lock(mutex_);
    EndAfterSending(status);
  }

  Exchange exchange_{call(), *this};
};

}  // namespace

ExchangeReactor* StartExchange(std::unique_ptr<RpcCall> call) {
  return GrpcCarrier::Start<GrpcCarrier>(std::move(call));
}

}  // namespace gpulane::server
