#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/mutex.h"
#include "gpulane/v1/service.pb.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"
#include "server/rpc/server_state.h"
#include "server/security/peer.h"

namespace gpulane::server {

// What every RPC does alike: who calls, whether that one is let in, how its messages are parsed,
// how it ends, and what is recorded of it.
class Call {
 public:
  Call(const ServerState& state, grpc::CallbackServerContext& context, const Rpc& rpc);

  // Unless this is OK, do nothing but ToGrpcStatus() with it and Close().
  const absl::Status& refusal() const { return refusal_; }

  const ServerState& state() const { return state_; }
  const CallerResources& resources() const { return resources_; }
  // Its identity, or with none its connection.
  const std::string& caller() const { return caller_; }
  bool comes_from_this_host() const { return ComesFromThisHost(context_); }

  // Whether what let it in still would. Safe at any time.
  absl::Status CheckCredentials();

  // Empties `bytes`. Unless the call is a query, it refuses fields that this build does not know.
  absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message);
  // The size of the last of those.
  int64_t message_bytes() const { return message_bytes_; }

  // Has the registry watch over it until Close().
  void Watch(std::weak_ptr<MonitoredCall> reactor) {
    state_.calls->Watch(this, rpc_, std::move(reactor));
  }

  // `job`, with what the RPC and `options` say of it.
  JobRequest Complete(JobRequest job, const v1::Options& options) const;

  absl::StatusOr<JobHandle> Submit(JobRequest job, const v1::Options& options) const {
    return state_.runtime.Submit(Complete(std::move(job), options));
  }

  // It also keeps the timing, for the record.
  v1::Report Encode(const Report& report);

  // The status to finish the RPC with. This is the one place where errors become gRPC's. Call it
  // once, as it sets the trailers.
  grpc::Status ToGrpcStatus(absl::Status status);

  // Cuts off an RPC that cannot finish because its caller does not read. Safe at any time.
  void ForceCancel(const absl::Status& reason);

  // Call it last of all, and before the RPC is gone.
  void Close();

 private:
  bool IsSlow() const;
  absl::Status Interruption() const;

  const ServerState& state_;
  grpc::CallbackServerContext& context_;
  const Rpc rpc_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point deadline_ = Clock::time_point::max();
  const uint64_t number_;
  const std::string id_;
  const std::string peer_;
  CallerResources resources_;
  std::string caller_;
  absl::Status refusal_;
  int64_t message_bytes_ = 0;
  std::optional<v1::Timing> timing_;
  int device_ = 0;

  Mutex mutex_;
  absl::Status outcome_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

// The refusal of a unary `what`, "request" or "reply", that is too large.
absl::Status CheckMessageSize(const ServerState& state, std::string_view what, int64_t bytes);

}  // namespace gpulane::server
