#include "server/rpc/rpc_call.h"

#include <chrono>

#include "base/reason.h"
#include "base/status_macros.h"
#include "grpc/grpc.h"
#include "grpcpp/impl/proto_utils.h"
#include "server/codec/parsed_size.h"
#include "server/codec/unknown_fields.h"

namespace gpulane::server {

RpcCall::RpcCall(const ServerState& state, grpc::CallbackServerContext& context, const Rpc& rpc)
    : Call(state, std::make_shared<Peer>(Peer::Of(context, !state.options.tls.client_ca.empty())),
           rpc, DeadlineAfter(context.deadline() - std::chrono::system_clock::now())),
      context_(context) {}

absl::Status RpcCall::Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  message_bytes_ = static_cast<int64_t>(bytes.Length());
  if (rpc().kind == Rpc::Kind::kQuery && message_bytes_ > kHarmlessBytes)
    return InvalidArgument("a ", message.GetDescriptor()->name(), " may take ",
                           FormatBytes(kHarmlessBytes));
  if (!rpc().streams) RETURN_IF_ERROR(CheckMessageSize(state(), "request", message_bytes_));
  if (message_bytes_ > kHarmlessBytes) {
    grpc::ProtoBufferReader wire(&bytes);
    RETURN_IF_ERROR(CheckParsedSize(wire, *message.GetDescriptor(), kParsingAllowance));
  }
  if (!grpc::SerializationTraits<google::protobuf::Message>::Deserialize(&bytes, &message).ok())
    return InvalidArgument("the message is no ", message.GetDescriptor()->name());
  // A newer client must be able to ask what this daemon is, and an exchange refuses only the call.
  if (rpc().kind == Rpc::Kind::kQuery || rpc().kind == Rpc::Kind::kExchange)
    return absl::OkStatus();
  return CheckFieldsKnown(message);
}

grpc::Status RpcCall::ToGrpcStatus(const absl::Status& status) {
  const absl::Status told = Conclude(status);
  if (!told.ok() || IsSlow()) context_.AddTrailingMetadata("gpulane-request-id", request_id());
  if (told.ok()) return grpc::Status::OK;
  if (const std::string reason = ReasonOf(told); !reason.empty())
    context_.AddTrailingMetadata(std::string(kReasonKey), reason);
  const MutexLock lock(mutex_);
  outcome_.Update(told);
  // The two sets of codes have the same numbers.
  return {static_cast<grpc::StatusCode>(told.code()), std::string(told.message())};
}

void RpcCall::ForceCancel(const absl::Status& reason) {
  MutexLock lock(mutex_);
  if (done_) return;
  outcome_.Update(reason);
  // Unlike TryCancel(), this tells the caller why. It may run OnDone().
  grpc_call* rpc = context_.c_call();
  grpc_call_ref(rpc);
  lock.Unlock();
  grpc_call_cancel_with_status(rpc, static_cast<grpc_status_code>(reason.code()),
                               std::string(reason.message()).c_str(), nullptr);
  grpc_call_unref(rpc);
}

void RpcCall::OnDone() {
  MutexLock lock(mutex_);
  done_ = true;
  const absl::Status outcome = outcome_;
  lock.Unlock();
  // To its reader, a stream that is cancelled looks like one that ends too soon.
  const bool unheard = (outcome.ok() || absl::IsInvalidArgument(outcome)) && context_.IsCancelled();
  Close(unheard ? Conclude(absl::CancelledError()) : outcome);
}

}  // namespace gpulane::server
