#include "server/unary_call.h"

#include <limits>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "server/codec/array_codec.h"
#include "server/input_queue.h"
#include "server/output_router.h"
#include "server/patience.h"

namespace gpulane::server {
namespace {

// The most that a plain number takes on the wire: 20 digits and their framing.
constexpr int64_t kPlainNumberBytes = 22;

// Collects whole outputs, within the limits on replies.
struct MessageSink final : Sink {
  struct Output {
    // Whether it is sure to come in the reply, at a size known beforehand.
    bool foreseen;
    v1::NamedArray message;
    ArraySpec spec;
    absl::Cord elements;
  };

  explicit MessageSink(const Call& owner) : call(owner) {}

  int64_t BytesOf(const ArraySpec& spec) const {
    return plain ? spec.count() * kPlainNumberBytes : spec.bytes();
  }

  absl::Status Charge(int64_t more) {
    RETURN_IF_ERROR(CheckMessageSize(call.host(), "reply", bytes += more));
    if (max_bytes > 0 && std::cmp_greater(bytes, max_bytes)) {
      return absl::ResourceExhaustedError(absl::StrCat("the reply takes ", bytes,
                                                       " bytes but options.max_reply_bytes is ",
                                                       max_bytes, "; use RunStream"));
    }
    memory.reset();
    ASSIGN_OR_RETURN(memory, call.host().replies->Take(call.caller(), bytes));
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

  const Call& call;
  OutputRouter router;
  bool plain = false;
  uint64_t max_bytes = 0;
  std::vector<Output> outputs;
  int64_t bytes = 0;
  ReplyBudget::Share memory;
};

class UnaryCall final : public grpc::ServerUnaryReactor, public Supervised {
 public:
  UnaryCall(std::unique_ptr<Call> call, absl::AnyInvocable<void(v1::RunResponse&)> reply)
      : call_(std::move(call)),
        reply_(std::move(reply)),
        sink_(std::make_shared<MessageSink>(*call_)),
        patience_(call_->host().options) {}

  // `self` owns it.
  grpc::ServerUnaryReactor* Serve(std::shared_ptr<UnaryCall> self, const v1::RunRequest& request) {
    if (const absl::Status started = Start(request); !started.ok()) Conclude(started);
    // Then it came to its end on this thread.
    if (job_.empty()) return call_->Finish(outcome_);
    call_->Watch(self_ = std::move(self));
    return this;
  }

  void OnCancel() override { Abort(absl::CancelledError()); }
  void OnDone() override {
    call_->Close();
    self_.reset();
  }

  void Abort(const absl::Status& reason) override { job_.Cancel(reason); }
  void Inspect(Clock::time_point now) override {
    std::unique_lock lock(mutex_);
    const absl::Status stalled = patience_.Spend(now, replying_);
    lock.unlock();
    if (!stalled.ok()) call_->Sever(stalled);
  }

 private:
  absl::Status Start(const v1::RunRequest& request) {
    ASSIGN_OR_RETURN(DecodedRequest decoded,
                     DecodeRequest(request, call_->holdings(), Delivery::kMessage,
                                   call_->host().options.max_steps));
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

    sink_->router = OutputRouter(call_->holdings(), decoded);
    auto source = std::make_shared<InputQueue>(decoded.plan, std::move(decoded.elements));
    JobRequest job{.plan = std::move(decoded.plan),
                   .source = std::move(source),
                   .sink = sink_,
                   .done = [this](const absl::StatusOr<Report>& report) { End(report); },
                   .host_bytes = call_->message_bytes(),
                   .may_run_in_submit = true};
    ASSIGN_OR_RETURN(job_, call_->Submit(std::move(job), request.options()));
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
      *response.mutable_report() = call_->Encode(*report);
      reply_(response);
    }
    Conclude(status);
  }

  void Conclude(const absl::Status& status) {
    {
      const std::lock_guard lock(mutex_);
      replying_ = true;
      patience_.Advance(sink_->bytes);
    }
    Finish(outcome_ = call_->Conclude(status));
  }

  const std::unique_ptr<Call> call_;
  absl::AnyInvocable<void(v1::RunResponse&)> reply_;
  const std::shared_ptr<MessageSink> sink_;
  // gRPC calls OnCancel and OnDone only after the handler has returned, and so after these are set.
  JobHandle job_;
  std::shared_ptr<UnaryCall> self_;
  grpc::Status outcome_;

  std::mutex mutex_;
  Patience patience_;
  bool replying_ = false;
};

}  // namespace

grpc::ServerUnaryReactor* StartUnaryCall(std::unique_ptr<Call> call, const v1::RunRequest& request,
                                         absl::AnyInvocable<void(v1::RunResponse&)> reply) {
  const auto reactor = std::make_shared<UnaryCall>(std::move(call), std::move(reply));
  return reactor->Serve(reactor, request);
}

}  // namespace gpulane::server
