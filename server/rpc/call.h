#pragma once

#include <memory>
#include <optional>
#include <string>

#include "gpulane/v1/service.pb.h"
#include "server/rpc/server_state.h"
#include "server/security/peer.h"

namespace gpulane::server {

// What every call does alike, whether it is an RPC or part of an exchange: who calls, whether that
// one is let in, how its job is submitted, how it ends, and what is recorded of it.
class Call {
 public:
  Call(const ServerState& state, std::shared_ptr<const Peer> peer, const Rpc& rpc,
       Clock::time_point deadline = Clock::time_point::max());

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

  // Whether what let it in still would. Safe at any time.
  absl::Status CheckCredentials() const;

  // Has the registry watch over it until Close().
  void Watch(std::weak_ptr<MonitoredCall> monitored) {
    state_.calls->Watch(this, rpc_, std::move(monitored));
  }

  // `job`, with what the call and `options` say of it.
  JobRequest Complete(JobRequest job, const v1::Options& options) const;

  absl::StatusOr<JobHandle> Submit(JobRequest job, const v1::Options& options) const {
    return state_.runtime.Submit(Complete(std::move(job), options));
  }

  // It also keeps the timing, for the record.
  v1::Report Encode(const Report& report);

  // What to tell the caller of a call that ends so. It reports a device fault to the daemon.
  absl::Status Conclude(const absl::Status& status) const;

  bool IsSlow() const;

  // Records it and frees its place. Call it last of all. A `traceparent` replaces the peer's.
  void Close(const absl::Status& status, std::string_view traceparent = "");

 private:
  const ServerState& state_;
  const std::shared_ptr<const Peer> peer_;
  const Rpc rpc_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point deadline_;
  const uint64_t number_;
  const std::string request_id_;
  CallerResources resources_;
  absl::Status refusal_;
  std::optional<v1::Timing> timing_;
  int device_ = 0;
};

// The deadline that is this far off. One that would never come is none, so that nothing overflows.
Clock::time_point DeadlineAfter(std::chrono::duration<double> time);

// The refusal of a whole `what`, "request" or "reply", that is too large.
absl::Status CheckMessageSize(const ServerState& state, std::string_view what, int64_t bytes);

}  // namespace gpulane::server
