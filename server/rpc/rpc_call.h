#pragma once

#include "base/mutex.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"
#include "server/rpc/call.h"

namespace gpulane::server {

// A Call that is an RPC of its own: how its messages are parsed, and how gRPC is told of its end.
class RpcCall final : public Call {
 public:
  RpcCall(const ServerState& state, grpc::CallbackServerContext& context, const Rpc& rpc);

  // Empties `bytes`. In work, it refuses fields that this build does not know.
  absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message);
  // The size of the last of those.
  int64_t message_bytes() const { return message_bytes_; }

  // The status to finish the RPC with. This is the one place where errors become gRPC's. Call it
  // once, as it sets the trailers.
  grpc::Status ToGrpcStatus(const absl::Status& status);

  // Cuts off an RPC that cannot finish because its caller does not read. Safe at any time.
  void ForceCancel(const absl::Status& reason);

  // Closes the call. Call it last of all, and before the RPC is gone.
  void OnDone();

 private:
  grpc::CallbackServerContext& context_;
  int64_t message_bytes_ = 0;

  Mutex mutex_;
  absl::Status outcome_ ABSL_GUARDED_BY(mutex_);
  bool done_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace gpulane::server
