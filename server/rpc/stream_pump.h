#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "base/status_macros.h"
#include "server/limits/stall_timer.h"
#include "server/rpc/call.h"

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
    call->OnEvent(call->Hold(), call->call_->refusal());
    if (call->call_->refusal().ok()) call->call_->Watch(call);
    return call.get();
  }

  void OnReadDone(bool ok) override {
    const auto bytes = static_cast<int64_t>(ok ? request_.Length() : 0);
    const absl::Status status = ok ? Read() : EndInput();
    Lock lock(mutex_);
    reading_ = false;
    if (!std::exchange(keepalive_, false)) stall_timer_.Credit(bytes);
    OnEvent(std::move(lock), status);
  }

  // Not every Reactor has it.
  // NOLINTNEXTLINE(modernize-use-override,clang-diagnostic-inconsistent-missing-override)
  void OnWriteDone(bool ok) {
    Lock lock(mutex_);
    writing_ = false;
    stall_timer_.Credit(response_.bytes);
    unsent_bytes_ -= std::exchange(response_, {}).bytes;
    OnEvent(std::move(lock), ok ? absl::OkStatus() : absl::CancelledError());
  }

  void OnCancel() override { Abort(absl::CancelledError()); }

  void OnDone() override {
    call_->Close();
    self_.reset();
  }

  void Abort(const absl::Status& reason) override { OnEvent(Hold(), reason); }

  void CheckTimeouts(Clock::time_point now) override {
    if (const absl::Status lapsed = call_->CheckCredentials(); !lapsed.ok()) Abort(lapsed);
    Lock lock(mutex_);
    const bool waiting = failure_.ok() && working_ ? AwaitsCaller() : !working_;
    const absl::Status stalled = stall_timer_.Charge(now, waiting);
    if (stalled.ok()) return;
    // The status would have to wait behind a message that is not being read.
    const bool blocked = writing_ || finished_;
    OnEvent(std::move(lock), stalled);
    if (blocked) call_->ForceCancel(stalled);
  }

 protected:
  using Lock = std::unique_lock<std::mutex>;

  // What a call holds on the host in each direction.
  static constexpr int64_t kWindowBytes = 8 * kSlotBytes;

  explicit StreamPump(std::unique_ptr<Call> call)
      : call_(std::move(call)), stall_timer_(call_->state().options.stalls) {}

  // Runs without the mutex, for each message. An error ends the call.
  virtual absl::Status Accept(const In&) = 0;

  // These run with it: whether the input may end here, how much of it is waiting, and whether it is
  // the caller that holds up the work.
  virtual absl::Status CloseInput() = 0;
  virtual int64_t Backlog() const = 0;
  virtual bool AwaitsCaller() const = 0;

  // Runs without it, after each of gRPC's events, and on any thread. The work should go on or,
  // after a failure, end.
  virtual void DriveWork() = 0;

  Call& call() const { return *call_; }

  // Work shares ownership, because its thread may still be in Pump() when the RPC is done. Not
  // after EndWork().
  const std::shared_ptr<StreamPump>& self() const { return self_; }

  Lock Hold() { return Lock(mutex_); }

  // These need the mutex.
  const absl::Status& failure() const { return failure_; }
  int64_t room() const { return kWindowBytes - unsent_bytes_; }
  bool begun() const { return begun_; }
  bool writing() const { return writing_; }
  StallTimer& stall_timer() { return stall_timer_; }
  // From Accept(): this message does not count as a sign of life.
  void MarkAsKeepalive() { keepalive_ = true; }

  // With the mutex, and once. The call then lasts until EndWork().
  void BeginWork() { begun_ = working_ = true; }
  void BeginWithoutWork() { begun_ = true; }

  void EndWork(Lock lock, const absl::Status& status) {
    working_ = false;
    // Work that this call cancelled brings back that reason, unless it met a worse one.
    if (!status.ok()) failure_ = status;
    Pump(std::move(lock));
  }

  // `bytes` is how much of the window the message takes.
  void Send(Out message, int64_t bytes = 0) {
    Lock lock(mutex_);
    unsent_bytes_ += bytes;
    outbox_.push_back({std::move(message), bytes});
    Pump(std::move(lock));
  }

  // gRPC may call a reaction from inside an operation, so those start without the mutex. One thread
  // at a time pumps for all, which keeps Finish() the last of them.
  void Pump(Lock lock) {
    if (std::exchange(pumping_, true)) return;
    while (!finished_) {
      const bool failed = !failure_.ok();
      if (failed) outbox_.clear();
      // A failed call still reads, to no use, while a write is pending: its caller may be writing
      // everything before it reads.
      if (!reading_ && !input_ended_ && (failed ? writing_ : Backlog() < kWindowBytes)) {
        reading_ = true;
        lock.unlock();
        this->StartRead(&request_);
      } else if (!writing_ && !outbox_.empty()) {
        writing_ = true;
        response_ = std::move(outbox_.front());
        outbox_.pop_front();
        lock.unlock();
        if constexpr (kWrites) this->StartWrite(&response_.message);
      } else if (!writing_ && !working_ && (failed || (begun_ && input_ended_))) {
        finished_ = true;
        const absl::Status outcome = failure_;
        lock.unlock();
        this->Finish(call_->ToGrpcStatus(outcome));
      } else {
        break;
      }
      lock.lock();
    }
    pumping_ = false;
  }

 private:
  static constexpr bool kWrites = requires(Reactor& reactor, Out* out) { reactor.StartWrite(out); };

  struct Outgoing {
    Out message;
    int64_t bytes = 0;
  };

  absl::Status Read() {
    In message;
    RETURN_IF_ERROR(call_->Parse(request_, message));
    return Accept(message);
  }

  absl::Status EndInput() {
    const Lock lock(mutex_);
    input_ended_ = true;
    return begun_ ? CloseInput() : InvalidArgument("the stream ended with no header");
  }

  void OnEvent(Lock lock, const absl::Status& status) {
    if (finished_) return;
    failure_.Update(status);
    Pump(std::move(lock));
    DriveWork();
  }

  const std::unique_ptr<Call> call_;
  // gRPC's share of the ownership.
  std::shared_ptr<StreamPump> self_;
  // gRPC's while `reading_` and `writing_`.
  grpc::ByteBuffer request_;
  Outgoing response_;

  std::mutex mutex_;
  StallTimer stall_timer_;
  absl::Status failure_;
  std::deque<Outgoing> outbox_;
  int64_t unsent_bytes_ = 0;
  bool begun_ = false;
  bool working_ = false;
  bool finished_ = false;
  bool input_ended_ = false;
  bool reading_ = false;
  bool keepalive_ = false;
  bool writing_ = false;
  bool pumping_ = false;
};

}  // namespace gpulane::server
