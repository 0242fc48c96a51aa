#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "gpulane/v1/service.pb.h"
#include "server/rpc/server_state.h"
#include "server/security/peer.h"

namespace gpulane::server {

// What every call does alike, whether it is an RPC or part of an exchange: who calls, whether that
// one is let in, how its job is submitted, how it ends, and what is recorded of it.
class Call {
 public:
  struct Work {
    std::vector<std::string_view> steps;
    // A flow has none between its blocks.
    std::optional<JobStatus> job;
  };

  // A `traceparent` replaces the peer's.
  Call(const ServerState& state, std::shared_ptr<const Peer> peer, const Rpc& rpc,
       Clock::time_point deadline = Clock::time_point::max(), std::string traceparent = "");

  // Unless this is OK, do nothing but Conclude() with it and Close().
  const absl::Status& refusal() const { return refusal_; }

  const ServerState& state() const { return state_; }
  const Rpc& rpc() const { return rpc_; }
  const std::shared_ptr<const Peer>& peer() const { return peer_; }
  const CallerResources& resources() const { return resources_; }
  // Its identity, or with none its connection.
  const std::string& caller() const {
    return resources_.owner.empty() ? peer_->connection : resources_.owner;
  }
  const std::string& request_id() const { return request_id_; }
  Clock::time_point deadline() const { return deadline_; }

  bool IsOperator() const { return state_.authenticator->IsOperator(*peer_, resources_.owner); }

  // These are safe at any time, from any thread.
  double age_seconds() const { return MillisecondsSince(start_) / 1000; }
  double kernel_seconds() const { return kernel_seconds_; }
  // Its latest.
  JobHandle job() const;
  // Nothing before its job is submitted or its flow begins, or after that has ended.
  std::optional<Work> CurrentWork() const;
  // Whether what let it in still would.
  absl::Status CheckCredentials() const;
  // Once it is slow, this tells the log so, once.
  void LogIfSlow();

  // Has the registry watch over it until Close().
  void Watch(std::weak_ptr<MonitoredCall> monitored) const {
    state_.calls->Watch(*this, std::move(monitored));
  }

  // `job`, with what the call and `options` say of it.
  JobRequest Complete(JobRequest job, const v1::Options& options) const;

  // The call has to outlive the job.
  absl::Status Submit(JobRequest job, const v1::Options& options);

  // A flow has these from its header on, and none once it has ended.
  void SetFlowSteps(std::optional<std::vector<std::string_view>> steps);

  // It also keeps the timing, for the record.
  v1::Report Encode(const Report& report);

  // What to tell the caller of a call that ends so. It reports a device fault to the daemon.
  absl::Status Conclude(const absl::Status& status) const;

  bool IsSlow() const;

  // The start of the log's line for something that this call did to `owner`'s work or array.
  LogLine AuditLine(std::string_view event, std::string_view owner) const;

  // Records it and frees its place. Call it last of all.
  void Close(const absl::Status& status);

 private:
  // Of a call that has not ended.
  CallRecord Record() const;

  const ServerState& state_;
  const std::shared_ptr<const Peer> peer_;
  const Rpc rpc_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point deadline_;
  const uint64_t number_;
  const std::string request_id_;
  const std::string traceparent_;
  CallerResources resources_;
  Accounts::Account* account_ = nullptr;
  absl::Status refusal_;
  std::optional<v1::Timing> timing_;
  int device_ = 0;
  std::atomic<double> kernel_seconds_ = 0;
  std::atomic<bool> may_log_as_running_ = true;

  mutable Mutex work_mutex_;
  JobHandle job_ ABSL_GUARDED_BY(work_mutex_);
  std::optional<std::vector<std::string_view>> flow_steps_ ABSL_GUARDED_BY(work_mutex_);
};

// The deadline that is this far off. One that would never come is none, so that nothing overflows.
Clock::time_point DeadlineAfter(std::chrono::duration<double> time);

// The refusal of a whole `what`, "request" or "reply", that is too large.
absl::Status CheckMessageSize(const ServerState& state, std::string_view what, int64_t bytes);

}  // namespace gpulane::server
