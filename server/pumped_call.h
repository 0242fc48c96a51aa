#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "base/status_macros.h"
#include "server/call.h"
#include "server/input_queue.h"

namespace gpulane::server {

// A streaming RPC around one job. `Reactor` is gRPC's; it reads messages of type In, writes those
// of type Out, or both.
//
// Every event changes the state under the mutex and then calls Pump(), which alone decides what to
// read, what to write and when to finish. A subclass gives the messages their meaning.
template <typename Reactor, typename In, typename Out>
class PumpedCall : public Reactor, public Source, public Sink {
 public:
  // Starts a call of the subclass `Kind`, which deletes itself.
  template <typename Kind, typename... Arguments>
  static Reactor* Start(Arguments&&... arguments) {
    const std::shared_ptr<PumpedCall> call =
        std::make_shared<Kind>(std::forward<Arguments>(arguments)...);
    call->self_ = call;
    const absl::Status opened = call->Open();
    call->Settle(Lock(call->mutex_), opened);
    return call.get();
  }

  // NOLINTBEGIN(modernize-use-override): not every Reactor has both.
  void OnReadDone(bool ok) {
    const absl::Status status = ok ? Accept(request_) : EndInput();
    request_.Clear();
    Lock lock(mutex_);
    reading_ = false;
    Settle(std::move(lock), status);
  }

  void OnWriteDone(bool ok) {
    Lock lock(mutex_);
    writing_ = false;
    unsent_bytes_ -= std::exchange(response_, {}).bytes;
    Settle(std::move(lock), ok ? absl::OkStatus() : Cancelled());
  }
  // NOLINTEND(modernize-use-override)

  void OnCancel() override { Settle(Lock(mutex_), Cancelled()); }

  void OnDone() override { self_.reset(); }

  std::optional<Piece> Take(int64_t max_bytes) override {
    Lock lock(mutex_);
    std::optional<Piece> piece = inputs_.Take(max_bytes);
    Pump(std::move(lock));
    return piece;
  }

  int64_t Room() override {
    const Lock lock(mutex_);
    return kWindowBytes - unsent_bytes_;
  }

  // For calls none of whose outputs leave the device.
  void Put(Piece) override {}

 protected:
  PumpedCall(const Host& host, grpc::CallbackServerContext& context) : call_(host, context) {}

  // These run without the mutex: first of all, for each message, and after the job. An error from
  // any ends the call.
  virtual absl::Status Open() { return absl::OkStatus(); }
  virtual absl::Status Accept(const In&) { return absl::OkStatus(); }
  virtual absl::Status Conclude(const absl::StatusOr<Report>& report) = 0;

  const Call& call() const { return call_; }

  // Only from Open() and Accept().
  bool submitted() const { return submitted_; }

  // Once. If this succeeds, Conclude() will run.
  absl::Status Submit(Plan plan, InputQueue inputs, const v1::Options& options) {
    const Lock lock(mutex_);
    RETURN_IF_ERROR(failure_);
    inputs_ = std::move(inputs);
    // The job shares ownership, because its worker may still be in Pump() when the RPC is done.
    JobRequest job{
        .plan = std::move(plan),
        .source = self_,
        .sink = self_,
        .done = [this](const absl::StatusOr<Report>& report) { EndJob(report); },
        .host_bytes = inputs_.buffered_bytes() + std::min(inputs_.missing_bytes(), kWindowBytes)};
    ASSIGN_OR_RETURN(job_, call_.Submit(std::move(job), options));
    submitted_ = running_ = true;
    return absl::OkStatus();
  }

  // As InputQueue's.
  absl::Status Append(std::string_view name, const absl::Cord& bytes) {
    const Lock lock(mutex_);
    RETURN_IF_ERROR(failure_);
    return inputs_.Append(name, bytes);
  }

  // `bytes` is how much of an output the message carries.
  void Send(Out message, int64_t bytes = 0) {
    Lock lock(mutex_);
    unsent_bytes_ += bytes;
    outbox_.push_back({std::move(message), bytes});
    Pump(std::move(lock));
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  static constexpr bool kReads = requires(Reactor& reactor, In* in) { reactor.StartRead(in); };
  static constexpr bool kWrites = requires(Reactor& reactor, Out* out) { reactor.StartWrite(out); };

  // What a call holds on the host in each direction. Past it, input waits in the caller and results
  // wait on the device. The two never wait for each other.
  static constexpr int64_t kWindowBytes = 8 * kSlotBytes;

  struct Outgoing {
    Out message;
    int64_t bytes = 0;
  };

  static absl::Status Cancelled() { return absl::CancelledError("the call was cancelled"); }

  absl::Status EndInput() {
    const Lock lock(mutex_);
    input_ended_ = true;
    if (!submitted_) return InvalidArgument("the stream ended with no header");
    return inputs_.CheckComplete();
  }

  void EndJob(const absl::StatusOr<Report>& report) {
    const absl::Status status = Conclude(report);
    Lock lock(mutex_);
    running_ = false;
    // A job that this call cancelled brings back that reason, unless it met a worse one.
    if (!status.ok()) failure_ = status;
    Pump(std::move(lock));
  }

  // After one of gRPC's events: the job goes on or, if anything has failed, ends.
  void Settle(Lock lock, const absl::Status& status) {
    failure_.Update(status);
    const absl::Status failure = failure_;
    const JobHandle job = job_;
    Pump(std::move(lock));
    failure.ok() ? job.Wake() : job.Cancel(failure);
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
      if (!reading_ && !input_ended_ &&
          (failed ? writing_ : inputs_.buffered_bytes() < kWindowBytes)) {
        reading_ = true;
        lock.unlock();
        if constexpr (kReads) this->StartRead(&request_);
      } else if (!writing_ && !outbox_.empty()) {
        writing_ = true;
        response_ = std::move(outbox_.front());
        outbox_.pop_front();
        lock.unlock();
        if constexpr (kWrites) this->StartWrite(&response_.message);
      } else if (!writing_ && !running_ && (failed || (submitted_ && input_ended_))) {
        finished_ = true;
        const absl::Status outcome = failure_;
        lock.unlock();
        this->Finish(call_.Conclude(outcome));
      } else {
        break;
      }
      lock.lock();
    }
    pumping_ = false;
  }

  const Call call_;
  // gRPC's share of the ownership.
  std::shared_ptr<PumpedCall> self_;
  // gRPC's while `reading_` and `writing_`.
  In request_;
  Outgoing response_;

  std::mutex mutex_;
  absl::Status failure_;
  JobHandle job_;
  InputQueue inputs_;
  std::deque<Outgoing> outbox_;
  int64_t unsent_bytes_ = 0;
  bool submitted_ = false;
  bool running_ = false;
  bool finished_ = false;
  bool input_ended_ = !kReads;
  bool reading_ = false;
  bool writing_ = false;
  bool pumping_ = false;
};

}  // namespace gpulane::server
