#include "client/rpc/wire.h"

#include "absl/strings/match.h"
#include "absl/time/clock.h"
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

absl::Status Dropped() { return absl::UnavailableError("the daemon dropped the call"); }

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
  return absl::IsCancelled(status) ? Dropped() : status;
}

}  // namespace gpulane::client
