#include "client/rpc/wire.h"

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/byte_size.h"
#include "base/reason.h"

namespace gpulane::client {
namespace {

// A proxy whose daemon dies in mid-call can only reset the stream, or answer in plain HTTP. gRPC
// tells of both only in words.
bool IsFromBrokenProxy(const grpc::Status& status) {
  const std::string words = status.error_message();
  return (status.error_code() == grpc::INTERNAL && absl::StrContains(words, "RST_STREAM")) ||
         (status.error_code() == grpc::UNKNOWN && absl::StrContains(words, "status: 500"));
}

}  // namespace

std::shared_ptr<grpc::ClientContext> ContextUntil(absl::Time deadline,
                                                  const std::stop_token& stop) {
  struct Cancel {
    grpc::ClientContext& context;
    void operator()() const { context.TryCancel(); }
  };
  struct Stoppable {
    explicit Stoppable(const std::stop_token& token) : on_stop(token, Cancel{context}) {}

    grpc::ClientContext context;
    std::stop_callback<Cancel> on_stop;
  };
  const auto both = std::make_shared<Stoppable>(stop);
  both->context.set_deadline(absl::ToChronoTime(deadline));
  return {both, &both->context};
}

absl::Status Malformed() { return absl::DataLossError("the daemon's reply is malformed"); }

absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context) {
  if (status.ok()) return absl::OkStatus();
  const auto& trailers = context.GetServerTrailingMetadata();
  if (!trailers.contains("gpulane-request-id") && IsFromBrokenProxy(status))
    return absl::UnavailableError("the proxy lost its daemon: " + status.error_message());
  const auto reason = trailers.find({kReasonKey.data(), kReasonKey.size()});
  return WithReason(
      reason != trailers.end() ? std::string_view(reason->second.data(), reason->second.size())
                               : "",
      absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message()));
}

absl::Status CancelledAsUnavailable(const absl::Status& status) {
  return absl::IsCancelled(status) ? absl::UnavailableError("the daemon dropped the call") : status;
}

absl::Cord ToCord(const Array& array) {
  return absl::MakeCordFromExternal({array.bytes().data(), array.bytes().size()}, [array] {});
}

v1::RunStreamRequest ChunkOf(const std::string& name, const absl::Cord& bytes) {
  v1::RunStreamRequest message;
  message.mutable_chunk()->set_name(name);
  message.mutable_chunk()->set_data(bytes);
  return message;
}

bool WriteInChunks(Stream& stream, const std::string& name, const Array& array,
                   ByteCounter counter) {
  const absl::Cord bytes = ToCord(array);
  for (size_t offset = 0; offset < bytes.size(); offset += kChunkBytes) {
    const absl::Cord chunk = bytes.Subcord(offset, kChunkBytes);
    if (!stream.Write(ChunkOf(name, chunk))) return false;
    counter.Add(std::ssize(chunk));
  }
  return true;
}

absl::Status CheckFitsMessage(const v1::RunRequest& request) {
  const auto bytes = static_cast<int64_t>(request.ByteSizeLong());
  if (bytes < 2 * kGiB) return absl::OkStatus();
  return Exhausted(kMessageTooLarge,
                   absl::StrCat("the request takes ", FormatBytes(bytes),
                                " but one message holds under 2 GiB; use the stream transport"));
}

absl::Status Fill(std::span<char>& unfilled, const absl::Cord& bytes) {
  if (bytes.size() > unfilled.size()) return Malformed();
  for (const std::string_view chunk : bytes.Chunks()) {
    unfilled = unfilled.subspan(chunk.copy(unfilled.data(), chunk.size()));
  }
  return absl::OkStatus();
}

}  // namespace gpulane::client
