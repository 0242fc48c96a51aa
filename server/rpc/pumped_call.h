#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "server/rpc/input_queue.h"
#include "server/rpc/stream_pump.h"

namespace gpulane::server {

// A streaming RPC around one job. Past its window, input waits in the caller and results wait on
// the device. The two never wait for each other.
template <typename Reactor, typename In, typename Out>
class PumpedCall : public StreamPump<Reactor, In, Out>, public Source, public Sink {
 public:
  std::optional<Piece> Take(int64_t max_bytes) override {
    const MutexLock lock(this->mutex_);
    std::optional<Piece> piece = inputs_.Take(max_bytes);
    this->Pump();
    return piece;
  }

  int64_t Room() override {
    const MutexLock lock(this->mutex_);
    return this->room();
  }

  // For calls none of whose outputs leave the device.
  void Put(Piece) override {}

 protected:
  using StreamPump<Reactor, In, Out>::StreamPump;

  // Runs after the job, without the mutex. An error ends the call.
  virtual absl::Status OnJobDone(const absl::StatusOr<Report>& report) = 0;

  // Only from Accept().
  bool submitted() const { return submitted_; }

  // Once. If this succeeds, OnJobDone() will run.
  absl::Status Submit(Plan&& plan, InputQueue inputs, const v1::Options& options,
                      std::shared_ptr<Placements> placements = nullptr) {
    const MutexLock lock(this->mutex_);
    RETURN_IF_ERROR(this->failure());
    inputs_ = std::move(inputs);
    JobRequest job{.plan = std::move(plan),
                   .source = {this->self(), this},
                   .sink = {this->self(), this},
                   .done =
                       [this](const absl::StatusOr<Report>& report) {
                         const absl::Status status = OnJobDone(report);
                         const MutexLock lock(this->mutex_);
                         this->EndWork(status);
                       },
                   .host_bytes = inputs_.buffered_bytes() +
                                 std::min(inputs_.missing_bytes(), this->kWindowBytes),
                   .inputs_at_hand = inputs_.missing_bytes() == 0};
    job.placements = std::move(placements);
    RETURN_IF_ERROR(this->call().Submit(std::move(job), options));
    this->BeginWork();
    submitted_ = true;
    return absl::OkStatus();
  }

  // As InputQueue's.
  absl::Status Append(std::string_view name, const absl::Cord& bytes) {
    const MutexLock lock(this->mutex_);
    RETURN_IF_ERROR(this->failure());
    return inputs_.Append(name, bytes);
  }

 private:
  absl::Status CloseInput() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(this->mutex_) {
    return inputs_.CheckComplete();
  }
  bool MayRead() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(this->mutex_) {
    return inputs_.buffered_bytes() < this->kWindowBytes;
  }

  bool AwaitsCaller() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(this->mutex_) {
    return inputs_.buffered_bytes() == 0 && (this->writing() || inputs_.missing_bytes() > 0);
  }

  void DriveWork() override {
    MutexLock lock(this->mutex_);
    const absl::Status failure = this->failure();
    lock.Unlock();
    const JobHandle job = this->call().job();
    failure.ok() ? job.Wake() : job.Cancel(failure);
  }

  bool submitted_ = false;
  InputQueue inputs_ ABSL_GUARDED_BY(this->mutex_);
};

}  // namespace gpulane::server
