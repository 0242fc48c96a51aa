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
    auto lock = this->Hold();
    std::optional<Piece> piece = inputs_.Take(max_bytes);
    this->Pump(std::move(lock));
    return piece;
  }

  int64_t Room() override {
    const auto lock = this->Hold();
    return this->room();
  }

  // For calls none of whose outputs leave the device.
  void Put(Piece) override {}

 protected:
  using StreamPump<Reactor, In, Out>::StreamPump;

  // Runs after the job, without the mutex. An error ends the call.
  virtual absl::Status OnJobDone(const absl::StatusOr<Report>& report) = 0;

  // Only from Accept().
  bool submitted() const { return this->begun(); }

  // Once. If this succeeds, OnJobDone() will run.
  absl::Status Submit(Plan&& plan, InputQueue inputs, const v1::Options& options) {
    const auto lock = this->Hold();
    RETURN_IF_ERROR(this->failure());
    inputs_ = std::move(inputs);
    JobRequest job{.plan = std::move(plan),
                   .source = {this->self(), this},
                   .sink = {this->self(), this},
                   .done =
                       [this](const absl::StatusOr<Report>& report) {
                         const absl::Status status = OnJobDone(report);
                         this->EndWork(this->Hold(), status);
                       },
                   .host_bytes = inputs_.buffered_bytes() +
                                 std::min(inputs_.missing_bytes(), this->kWindowBytes)};
    ASSIGN_OR_RETURN(job_, this->call().Submit(std::move(job), options));
    this->BeginWork();
    return absl::OkStatus();
  }

  // As InputQueue's.
  absl::Status Append(std::string_view name, const absl::Cord& bytes) {
    const auto lock = this->Hold();
    RETURN_IF_ERROR(this->failure());
    return inputs_.Append(name, bytes);
  }

 private:
  absl::Status CloseInput() override { return inputs_.CheckComplete(); }
  int64_t Backlog() const override { return inputs_.buffered_bytes(); }

  bool AwaitsCaller() const override {
    return Backlog() == 0 && (this->writing() || inputs_.missing_bytes() > 0);
  }

  void DriveWork() override {
    auto lock = this->Hold();
    const absl::Status failure = this->failure();
    const JobHandle job = job_;
    lock.unlock();
    failure.ok() ? job.Wake() : job.Cancel(failure);
  }

  JobHandle job_;
  InputQueue inputs_;
};

}  // namespace gpulane::server
