#include "server/rpc/call.h"

#include <chrono>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "base/limit.h"
#include "base/loopback.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "grpc/grpc.h"
#include "grpc/grpc_security.h"
#include "grpcpp/impl/proto_utils.h"
#include "server/codec/parsed_size.h"
#include "server/codec/report_codec.h"
#include "server/codec/unknown_fields.h"
#include "server/limits/advice.h"

namespace gpulane::server {
namespace {

// How much more a message may take when parsed, and a size at which none can come near that.
constexpr int64_t kParsingAllowance = 128 * kMiB;
constexpr int64_t kHarmlessBytes = 64 * kKiB;

// A caller gives up this much before the deadline that it told of.
constexpr std::chrono::milliseconds kDeadlineSlack{20};

bool IsReflection(const Rpc& rpc) { return rpc.kind == Rpc::Kind::kQuery && rpc.streams; }

uint64_t NewRequestNumber() {
  thread_local absl::InsecureBitGen random;
  return absl::Uniform<uint64_t>(random);
}

// The peers of a Unix socket have no addresses, but gRPC has an object for each connection.
std::string ConnectionOf(grpc::CallbackServerContext& context, const std::string& peer) {
  if (!peer.starts_with(kUnixScheme)) return peer;
  grpc_auth_context* connection = grpc_call_auth_context(context.c_call());
  std::string name = absl::StrFormat("unix:%p", connection);
  grpc_auth_context_release(connection);
  return name;
}

}  // namespace

absl::Status CheckMessageSize(const ServerState& state, std::string_view what, int64_t bytes) {
  if (bytes <= state.options.max_message_bytes) return absl::OkStatus();
  return PastLimit(
      Limit::kMessageSize,
      Exhausted(kMessageTooLarge, absl::StrCat("the ", what, " takes ", FormatBytes(bytes),
                                               ", but a message may take ",
                                               FormatBytes(state.options.max_message_bytes))));
}

Call::Call(const ServerState& state, grpc::CallbackServerContext& context, const Rpc& rpc)
    : state_(state),
      context_(context),
      rpc_(rpc),
      number_(NewRequestNumber()),
      id_(absl::StrFormat("%016x", number_)),
      peer_(context.peer()),
      resources_{state.arrays.get(), state.regions.get()} {
  // With no deadline, gRPC gives a time so far off that adding it to another would overflow.
  const auto left = context.deadline() - std::chrono::system_clock::now();
  if (left < std::chrono::years(1)) deadline_ = start_ + left;
  const absl::StatusOr<std::string> identity = state.authenticator->Identify(context);
  resources_.owner = identity.value_or("");
  caller_ = resources_.owner.empty() ? ConnectionOf(context, peer_) : resources_.owner;
  refusal_ = identity.ok() ? state.calls->Enter(rpc, caller()) : identity.status();
}

absl::Status Call::CheckCredentials() {
  const MutexLock lock(mutex_);
  return closed_ ? absl::OkStatus() : state_.authenticator->Identify(context_).status();
}

absl::Status Call::Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  message_bytes_ = static_cast<int64_t>(bytes.Length());
  if (rpc_.kind == Rpc::Kind::kQuery && message_bytes_ > kHarmlessBytes)
    return InvalidArgument("a ", message.GetDescriptor()->name(), " may take ",
                           FormatBytes(kHarmlessBytes));
  if (!rpc_.streams) RETURN_IF_ERROR(CheckMessageSize(state_, "request", message_bytes_));
  if (message_bytes_ > kHarmlessBytes) {
    grpc::ProtoBufferReader wire(&bytes);
    RETURN_IF_ERROR(CheckParsedSize(wire, *message.GetDescriptor(), kParsingAllowance));
  }
  if (!grpc::SerializationTraits<google::protobuf::Message>::Deserialize(&bytes, &message).ok())
    return InvalidArgument("the message is no ", message.GetDescriptor()->name());
  // A newer client must be able to ask what this daemon is.
  return rpc_.kind == Rpc::Kind::kQuery ? absl::OkStatus() : CheckFieldsKnown(message);
}

JobRequest Call::Complete(JobRequest job, const v1::Options& options) const {
  job.id = number_;
  job.caller = caller();
  job.owner = resources_.owner;
  job.deadline = deadline_;
  if (options.has_device()) job.device = options.device();
  job.timeline = options.timeline();
  return job;
}

v1::Report Call::Encode(const Report& report) {
  v1::Report message = EncodeReport(report);
  message.set_request_id(id_);
  message.set_daemon_id(state_.id);
  message.set_revision(kRevision);
  timing_ = message.timing();
  device_ = report.device->index;
  return message;
}

grpc::Status Call::ToGrpcStatus(absl::Status status) {
  if (absl::IsCancelled(status)) status = Interruption();
  if (!status.ok() || IsSlow()) context_.AddTrailingMetadata("gpulane-request-id", id_);
  if (status.ok()) return grpc::Status::OK;
  status = WithAdvice(status, rpc_.kind == Rpc::Kind::kFlow);
  if (const std::string reason = ReasonOf(status); !reason.empty()) {
    context_.AddTrailingMetadata(std::string(kReasonKey), reason);
    if (reason == kDeviceFault) state_.on_fault(status);
  }
  const MutexLock lock(mutex_);
  outcome_.Update(status);
  // The two sets of codes have the same numbers.
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

void Call::ForceCancel(const absl::Status& reason) {
  MutexLock lock(mutex_);
  if (closed_) return;
  outcome_.Update(reason);
  // Unlike TryCancel(), this tells the caller why. It may run OnDone(), and so Close().
  grpc_call* rpc = context_.c_call();
  grpc_call_ref(rpc);
  lock.Unlock();
  grpc_call_cancel_with_status(rpc, static_cast<grpc_status_code>(reason.code()),
                               std::string(reason.message()).c_str(), nullptr);
  grpc_call_unref(rpc);
}

void Call::Close() {
  CallRecord record{id_, rpc_.name, resources_.owner, peer_};
  {
    const MutexLock lock(mutex_);
    closed_ = true;
    // To its reader, a stream that is cancelled looks like one that ends too soon.
    const bool unheard =
        (outcome_.ok() || absl::IsInvalidArgument(outcome_)) && context_.IsCancelled();
    record.status = unheard ? Interruption() : outcome_;
  }
  record.milliseconds = MillisecondsSince(start_);
  record.timing = timing_ ? &*timing_ : nullptr;
  record.device = device_;
  state_.load->Count(record);
  if (state_.metrics) state_.metrics->Count(record);
  // Tools end their streams of reflection by cancelling them.
  const bool usual = IsReflection(rpc_) && absl::IsCancelled(record.status);
  if ((!record.status.ok() && !usual) || IsSlow())
    state_.log->Write(LogLineFor(record, HeaderOf(context_, "traceparent")));
  if (refusal_.ok()) state_.calls->Leave(this, rpc_, caller());
}

bool Call::IsSlow() const {
  const bool endless = rpc_.kind == Rpc::Kind::kFlow || IsReflection(rpc_);
  return !endless && Clock::now() - start_ >= state_.options.slow_call;
}

absl::Status Call::Interruption() const {
  return Clock::now() + kDeadlineSlack >= deadline_
             ? absl::DeadlineExceededError("the deadline passed")
             : absl::CancelledError("the call was cancelled");
}

}  // namespace gpulane::server
