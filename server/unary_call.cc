#include "server/unary_call.h"

#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "server/codec/array_codec.h"
#include "server/input_queue.h"
#include "server/output_router.h"

namespace gpulane::server {
namespace {

// The most that a plain number takes on the wire: 20 digits and their framing.
constexpr int64_t kPlainNumberBytes = 22;

absl::Status CheckSize(const Host& host, std::string_view what, int64_t bytes) {
  if (bytes <= host.max_message_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the ", what, " takes ", FormatBytes(bytes), " but --max-message-size is ",
                   FormatBytes(host.max_message_bytes), "; use RunStream"));
}

// Collects whole outputs, within the limits on replies.
struct MessageSink final : Sink {
  struct Output {
    // Whether it is sure to come in the reply, at a size known beforehand.
    bool foreseen;
    v1::NamedArray message;
    ArraySpec spec;
    absl::Cord elements;
  };

  explicit MessageSink(const Host& limits) : host(limits) {}

  int64_t BytesOf(const ArraySpec& spec) const {
    return plain ? spec.count() * kPlainNumberBytes : spec.bytes();
  }

  absl::Status Charge(int64_t more) {
    RETURN_IF_ERROR(CheckSize(host, "reply", bytes += more));
    if (max_bytes > 0 && std::cmp_greater(bytes, max_bytes)) {
      return absl::ResourceExhaustedError(absl::StrCat("the reply takes ", bytes,
                                                       " bytes but options.max_reply_bytes is ",
                                                       max_bytes, "; use RunStream"));
    }
    memory.reset();
    ASSIGN_OR_RETURN(memory, host.replies->Take(bytes));
    return absl::OkStatus();
  }

  absl::StatusOr<char*> Begin(int port, const ArraySpec& spec) override {
    Output& output = outputs[port];
    char* place = router.Route(port, output.spec = spec, output.message);
    if (!output.foreseen && Travels(output.message.array())) RETURN_IF_ERROR(Charge(BytesOf(spec)));
    return place;
  }
  int64_t Room() override { return std::numeric_limits<int64_t>::max(); }
  void Put(Piece piece) override { outputs[piece.port].elements.Append(std::move(piece.bytes)); }

  const Host& host;
  OutputRouter router;
  bool plain = false;
  uint64_t max_bytes = 0;
  std::vector<Output> outputs;
  int64_t bytes = 0;
  ReplyBudget::Share memory;
};

class UnaryCall final : public grpc::ServerUnaryReactor {
 public:
  UnaryCall(const Host& host, grpc::CallbackServerContext& context, const v1::RunRequest& request,
            absl::AnyInvocable<void(v1::RunResponse&)> reply)
      : call_(host, context), reply_(std::move(reply)), sink_(std::make_shared<MessageSink>(host)) {
    if (const absl::Status started = Start(request); !started.ok()) Conclude(started);
  }

  // Null unless the call came to its end in the constructor, on that thread.
  const grpc::Status* ended_at_once() const { return job_.empty() ? &outcome_ : nullptr; }

  void OnCancel() override { job_.Cancel(absl::CancelledError("the call was cancelled")); }
  void OnDone() override { delete this; }

 private:
  absl::Status Start(const v1::RunRequest& request) {
    const auto request_bytes = static_cast<int64_t>(request.ByteSizeLong());
    RETURN_IF_ERROR(CheckSize(call_.host(), "request", request_bytes));
    ASSIGN_OR_RETURN(DecodedRequest decoded,
                     DecodeRequest(request, call_.host().holdings, Delivery::kMessage));
    sink_->plain = request.inputs_size() > 0 && HasPlainNumbers(request.inputs(0).array());

    sink_->max_bytes = request.options().max_reply_bytes();
    int64_t reply_bytes = 0;
    for (const Plan::Port& output : decoded.plan.outputs) {
      const Plan::Value& value = decoded.plan.values[output.value];
      const bool foreseen =
          value.bound == 0 && !value.kept && !request.options().has_output_region();
      sink_->outputs.push_back({foreseen});
      if (foreseen) reply_bytes += sink_->BytesOf(value.spec);
    }
    RETURN_IF_ERROR(sink_->Charge(reply_bytes));

    sink_->router = OutputRouter(call_.host().holdings, decoded);
    auto source = std::make_shared<InputQueue>(decoded.plan, std::move(decoded.elements));
    JobRequest job{.plan = std::move(decoded.plan),
                   .source = std::move(source),
                   .sink = sink_,
                   .done = [this](const absl::StatusOr<Report>& report) { End(report); },
                   .host_bytes = request_bytes,
                   .may_run_in_submit = true};
    ASSIGN_OR_RETURN(job_, call_.Submit(std::move(job), request.options()));
    return absl::OkStatus();
  }

  void End(const absl::StatusOr<Report>& report) {
    const absl::Status status = sink_->router.Commit(report);
    if (status.ok()) {
      v1::RunResponse response;
      for (const MessageSink::Output& output : sink_->outputs) {
        v1::Array& array = *(*response.add_outputs() = output.message).mutable_array();
        if (Travels(array)) EncodeArray(output.spec, output.elements, sink_->plain, array);
      }
      *response.mutable_report() = call_.Encode(*report);
      reply_(response);
    }
    Conclude(status);
  }

  void Conclude(const absl::Status& status) { Finish(outcome_ = call_.Conclude(status)); }

  const Call call_;
  absl::AnyInvocable<void(v1::RunResponse&)> reply_;
  const std::shared_ptr<MessageSink> sink_;
  // gRPC calls OnCancel only after the handler has returned, and so after this is set.
  JobHandle job_;
  grpc::Status outcome_;
};

}  // namespace

grpc::ServerUnaryReactor* StartUnaryCall(const Host& host, grpc::CallbackServerContext& context,
                                         const v1::RunRequest& request,
                                         absl::AnyInvocable<void(v1::RunResponse&)> reply) {
  auto call = std::make_unique<UnaryCall>(host, context, request, std::move(reply));
  const grpc::Status* outcome = call->ended_at_once();
  if (outcome == nullptr) return call.release();
  // gRPC wakes another thread to end any reactor but its own.
  grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
  reactor->Finish(*outcome);
  return reactor;
}

}  // namespace gpulane::server
