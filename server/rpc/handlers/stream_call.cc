#include "server/rpc/handlers/stream_call.h"

#include <utility>

#include "server/rpc/output_router.h"
#include "server/rpc/pumped_call.h"

namespace gpulane::server {
namespace {

class StreamCall final
    : public PumpedCall<StreamReactor, v1::RunStreamRequest, v1::RunStreamResponse> {
 public:
  explicit StreamCall(std::unique_ptr<RpcCall> call) : PumpedCall(std::move(call)) {}

  absl::StatusOr<char*> Begin(int port, const ArraySpec& spec) override {
    v1::RunStreamResponse message;
    char* place = router_.Route(port, spec, *message.mutable_output());
    names_.push_back(message.output().name());
    Send(std::move(message));
    return place;
  }

  void Put(Piece piece) override {
    v1::RunStreamResponse message;
    message.mutable_chunk()->set_name(names_[piece.port]);
    message.mutable_chunk()->set_data(piece.bytes);
    Send(std::move(message), std::ssize(piece.bytes));
  }

 private:
  absl::Status Accept(const v1::RunStreamRequest& message) override {
    RETURN_IF_ERROR(CheckOrder(message, has_header_));
    if (message.has_header()) {
      const CallerResources& resources = call().resources();
      ASSIGN_OR_RETURN(DecodedRequest decoded,
                       DecodeRequest(message.header(), resources, Delivery::kStream,
                                     call().state().options.max_steps, call().state().plans.get()));
      router_ = OutputRouter(resources, decoded);
      InputQueue inputs(decoded.plan, std::move(decoded.elements));
      return Submit(std::move(decoded.plan), std::move(inputs), message.header().options(),
                    std::move(decoded.placements));
    }
    return Append(message.chunk().name(), message.chunk().data());
  }

  absl::Status OnJobDone(const absl::StatusOr<Report>& report) override {
    RETURN_IF_ERROR(router_.Commit(report));
    v1::RunStreamResponse message;
    *message.mutable_report() = call().Encode(*report);
    Send(std::move(message));
    return absl::OkStatus();
  }

  bool has_header_ = false;
  // The job's alone, once it is submitted.
  OutputRouter router_;
  std::vector<std::string> names_;
};

}  // namespace

absl::Status CheckOrder(const v1::RunStreamRequest& message, bool& has_header) {
  if (message.has_header())
    return std::exchange(has_header, true) ? InvalidArgument("header may come only once")
                                           : absl::OkStatus();
  if (!has_header) return InvalidArgument("the first message must be a header");
  return message.has_chunk() ? absl::OkStatus()
                             : InvalidArgument("a message has neither header nor chunk");
}

StreamReactor* StartStreamCall(std::unique_ptr<RpcCall> call) {
  return StreamCall::Start<StreamCall>(std::move(call));
}

}  // namespace gpulane::server
