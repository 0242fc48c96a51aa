#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "base/mutex.h"
#include "base/status_macros.h"
#include "server/limits/stall_timer.h"
#include "server/rpc/rpc_call.h"

namespace gpulane::server {

// A streaming RPC around some work. `Reactor` is gRPC's; it reads bytes that parse as In, and may
// write messages of type Out.
//
// Every event changes the state under the mutex and then calls Pump(), which alone decides what to
// read, what to write and when to finish. A subclass gives the messages their meaning.
template <typename Reactor, typename In, typename Out>
class StreamPump : public Reactor, public MonitoredCall {
 public:
  // Starts a call of the subclass `Kind`, which deletes itself.
  template <typename Kind, typename... Arguments>
  static Reactor* Start(Arguments&&... arguments) {
    const std::shared_ptr<StreamPump> call =
        std::make_shared<Kind>(std::forward<Arguments>(arguments)...);
    call->self_ = call;
    call->mutex_.lock();
    call->AdvanceAndUnlock(call->call_->refusal());
    if (call->call_->refusal().ok()) call->call_->Watch(call);
    return call.get();
  }

  void OnReadDone(bool ok) override {
    const auto bytes = static_cast<int64_t>(ok ? request_.Length() : 0);
    // Abort() may leave the call open for a while, in which it must read no more.
    const absl::Status status = ok ? Read() : EndInput();
    if (!status.ok()) Abort(status);
    mutex_.lock();
    reading_ = false;
    input_ended_ |= !status.ok() && failure_.ok();
    if (!std::exchange(keepalive_, false)) stall_timer_.Credit(bytes);
    AdvanceAndUnlock(absl::OkStatus());
  }

  // Not every Reactor has it.
  // NOLINTNEXTLINE(modernize-use-override,clang-diagnostic-inconsistent-missing-override)
  void OnWriteDone(bool ok) {
    mutex_.lock();
    writing_ = false;
    stall_timer_.Credit(response_.bytes);
    unsent_bytes_ -= std::exchange(response_, {}).bytes;
    AdvanceAndUnlock(ok ? absl::OkStatus() : absl::CancelledError());
  }

  void OnCancel() override { StreamPump::Abort(absl::CancelledError()); }

  void OnDone() override {
    call_->OnDone();
    self_.reset();
  }

  void Abort(const absl::Status& reason) override {
    mutex_.lock();
    AdvanceAndUnlock(reason);
  }

  void CheckTimeouts(Clock::time_point now) override { CheckStall(now); }

  RpcCall& call() override { return *call_; }

 protected:
  // What a call holds on the host in each direction.
  static constexpr int64_t kWindowBytes = 8 * kSlotBytes;

  explicit StreamPump(std::unique_ptr<RpcCall> call)
      : call_(std::move(call)), stall_timer_(call_->state().options.stalls) {}

  // Runs for each message. An error ends the call.
  virtual absl::Status Accept(const In&) ABSL_LOCKS_EXCLUDED(mutex_) = 0;

  // Whether the input may end here, whether there is room for more of it, and whether it is
  // the caller that holds up the work.
  virtual absl::Status CloseInput() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;
  virtual bool MayRead() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;
  virtual bool AwaitsCaller() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;

  // Runs after each of gRPC's events, and on any thread. The work should go on or,
  // after a failure, end.
  virtual void DriveWork() ABSL_LOCKS_EXCLUDED(mutex_) = 0;

  // Ends the call if its caller has kept it waiting too long.
  void CheckStall(Clock::time_point now) {
    mutex_.lock();
    const bool waiting = failure_.ok() && working_ ? AwaitsCaller() : !working_;
    const absl::Status stalled = stall_timer_.Charge(now, waiting);
    if (stalled.ok()) return mutex_.unlock();
    // The status would have to wait behind a message that is not being read.
    const bool blocked = writing_ || finished_;
    const absl::Status first = failure_.ok() ? stalled : failure_;
    AdvanceAndUnlock(stalled);
    if (blocked) call_->ForceCancel(first);
  }

  // Work shares ownership, because its thread may still be in Pump() when the RPC is done. Not
  // after EndWork().
  const std::shared_ptr<StreamPump>& self() const { return self_; }

  const absl::Status& failure() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return failure_; }
  int64_t room() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return kWindowBytes - unsent_bytes_;
  }
  int64_t waiting_messages() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return std::ssize(outbox_);
  }
  bool writing() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return writing_; }
  bool input_ended() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return input_ended_; }
  StallTimer& stall_timer() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stall_timer_; }
  // From Accept(): this message does not count as a sign of life.
  void MarkAsKeepalive() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { keepalive_ = true; }

  // Once. The call then lasts until EndWork().
  void BeginWork() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { begun_ = working_ = true; }
  void BeginWithoutWork() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { begun_ = true; }

  void EndWork(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    working_ = false;
    // Work that this call cancelled brings back that reason, unless it met a worse one.
    if (!status.ok()) failure_ = status;
    Pump();
  }

  // In place of that: ends with `status` after what was sent, though the caller may still write.
  void EndAfterSending(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    last_word_ = status;
    EndWork(absl::OkStatus());
  }

  // `bytes` is how much of the window the message takes. `memory` is held until it has left.
  void Send(Out message, int64_t bytes = 0, ReplyBudget::Share memory = nullptr) {
    const MutexLock lock(mutex_);
    unsent_bytes_ += bytes;
    outbox_.push_back({std::move(message), bytes, std::move(memory)});
    Pump();
  }

  // gRPC may call a reaction from inside an operation, so those start without the mutex. One thread
  // at a time pumps for all, which keeps Finish() the last of them.
  void Pump() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (std::exchange(pumping_, true)) return;
    while (!finished_) {
      const bool failed = !failure_.ok();
      if (failed) outbox_.clear();
      // A failed call still reads, to no use, while a write is pending: its caller may be writing
      // everything before it reads.
      if (!reading_ && !input_ended_ && (failed ? writing_ : MayRead())) {
        reading_ = true;
        const MutexUnlock unlock(mutex_);
        this->StartRead(&request_);
      } else if (!writing_ && !outbox_.empty()) {
        writing_ = true;
        response_ = std::move(outbox_.front());
        outbox_.pop_front();
        if (response_.bytes > kSlotBytes) stall_timer_.Restart(response_.bytes);
        // Small messages that are waiting together go out in one write. gRPC would hold back the
        // first, which takes the headers along, without ever reporting it as written.
        grpc::WriteOptions options;
        if (std::exchange(has_written_, true) && !outbox_.empty() &&
            response_.bytes < kSmallMessageBytes)
          options.set_buffer_hint();
        const MutexUnlock unlock(mutex_);
        if constexpr (kWrites) this->StartWrite(&response_.message, options);
      } else if (!writing_ && !working_ && (failed || last_word_ || (begun_ && input_ended_))) {
        finished_ = true;
        const absl::Status outcome = failed ? failure_ : last_word_.value_or(absl::OkStatus());
        const MutexUnlock unlock(mutex_);
        this->Finish(call_->ToGrpcStatus(outcome));
      } else {
        break;
      }
    }
    pumping_ = false;
  }

  Mutex mutex_;

 private:
  static constexpr bool kWrites = requires(Reactor& reactor, Out* out) { reactor.StartWrite(out); };

  static constexpr int64_t kSmallMessageBytes = 32 * kKiB;

  struct Outgoing {
    Out message;
    int64_t bytes = 0;
    ReplyBudget::Share memory;
  };

  absl::Status Read() {
    In message;
    RETURN_IF_ERROR(call_->Parse(request_, message));
    return Accept(message);
  }

  absl::Status EndInput() {
    const MutexLock lock(mutex_);
    input_ended_ = true;
    return begun_ ? CloseInput() : InvalidArgument("the stream ended with no header");
  }

  // Ends each event, whose `status` may fail the call.
  void AdvanceAndUnlock(const absl::Status& status) ABSL_UNLOCK_FUNCTION(mutex_) {
    if (finished_) return mutex_.unlock();
    failure_.Update(status);
    Pump();
    mutex_.unlock();
    DriveWork();
  }

  const std::unique_ptr<RpcCall> call_;
  // gRPC's share of the ownership.
  std::shared_ptr<StreamPump> self_;
  // gRPC's while `reading_` and `writing_`.
  grpc::ByteBuffer request_;
  Outgoing response_;

  StallTimer stall_timer_ ABSL_GUARDED_BY(mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  std::optional<absl::Status> last_word_ ABSL_GUARDED_BY(mutex_);
  std::deque<Outgoing> outbox_ ABSL_GUARDED_BY(mutex_);
  int64_t unsent_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool has_written_ ABSL_GUARDED_BY(mutex_) = false;
  bool begun_ ABSL_GUARDED_BY(mutex_) = false;
  bool working_ ABSL_GUARDED_BY(mutex_) = false;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
  bool input_ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;
  bool keepalive_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool pumping_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace gpulane::server
