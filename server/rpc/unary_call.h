#pragma once

#include <memory>

#include "absl/functional/any_invocable.h"
#include "base/mutex.h"
#include "grpcpp/support/server_callback.h"
#include "server/limits/stall_timer.h"
#include "server/rpc/rpc_call.h"
#include "server/rpc/whole_call.h"

namespace gpulane::server {

using ReadingReactor = grpc::ServerReadReactor<grpc::ByteBuffer>;

// An RPC of one message each way. It reads that as a stream's, which is the same on the wire,
// because gRPC tells of a unary call only once all of its request has come. So one can be refused
// before that is received, and cannot stall unseen.
class UnaryCall final : public ReadingReactor, public WholeCall {
 public:
  // Gets the request. Unless it fails, it sees to it that Answer() is called.
  using Serve = absl::AnyInvocable<absl::Status(UnaryCall&, grpc::ByteBuffer&)>;

  // The reactor deletes itself.
  static ReadingReactor* Start(std::unique_ptr<RpcCall> call, Serve serve);

  UnaryCall(std::unique_ptr<RpcCall> call, Serve serve);

  RpcCall& call() override { return *call_; }
  void Answer(const absl::Status& status) override;

 private:
  enum class Phase : uint8_t { kReading, kWorking, kReplying };

  void OnReadDone(bool ok) override;
  void OnCancel() override { Abort(absl::CancelledError()); }
  void OnDone() override;
  void Abort(const absl::Status& reason) override;
  void CheckTimeouts(Clock::time_point now) override;

  const std::unique_ptr<RpcCall> call_;
  Serve serve_;
  // gRPC's share of the ownership.
  std::shared_ptr<UnaryCall> self_;
  grpc::ByteBuffer request_;

  Mutex mutex_;
  Phase phase_ ABSL_GUARDED_BY(mutex_) = Phase::kReading;
  StallTimer stall_timer_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::server
