#include "server/rpc/whole_run.h"

#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "base/reason.h"
#include "base/status_macros.h"
#include "server/codec/array_codec.h"
#include "server/rpc/input_queue.h"
#include "server/rpc/output_router.h"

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

  explicit MessageSink(WholeCall& owner) : rpc(owner) {}

  int64_t BytesOf(const ArraySpec& spec) const {
    return plain ? spec.count() * kPlainNumberBytes : spec.bytes();
  }

  absl::Status Charge(int64_t more) {
    RETURN_IF_ERROR(CheckMessageSize(rpc.call().state(), "reply", bytes += more));
    if (max_bytes > 0 && std::cmp_greater(bytes, max_bytes)) {
      return Exhausted(kMessageTooLarge, absl::StrCat("the reply takes ", bytes,
                                                      " bytes but options.max_reply_bytes is ",
                                                      max_bytes, "; use RunStream"));
    }
    return rpc.ChargeReply(bytes);
  }

  absl::StatusOr<char*> Begin(int port, const ArraySpec& spec) override {
    Output& output = outputs[port];
    char* place = router.Route(port, output.spec = spec, output.message);
    const bool travels = Travels(output.message.array());
    if (windows) {
      windows->Announce(output.message, spec.bytes(), travels);
    } else if (travels && !output.foreseen) {
      RETURN_IF_ERROR(Charge(BytesOf(spec)));
    }
    return place;
  }
  int64_t Room() override { return std::numeric_limits<int64_t>::max(); }
  void Put(Piece piece) override { outputs[piece.port].elements.Append(std::move(piece.bytes)); }

  v1::RunResponse Respond(const Report& report) const {
    v1::RunResponse response;
    for (const Output& output : outputs) {
      v1::Array& array = *(*response.add_outputs() = output.message).mutable_array();
      if (Travels(array) && !windows) EncodeArray(output.spec, output.elements, plain, array);
    }
    *response.mutable_report() = rpc.call().Encode(report);
    return response;
  }

  WholeCall& rpc;
  std::shared_ptr<CallWindows> windows;
  OutputRouter router;
  bool plain = false;
  uint64_t max_bytes = 0;
  std::vector<Output> outputs;
  int64_t bytes = 0;
};

}  // namespace

absl::Status StartWholeRun(WholeCall& whole, WholeRun run) {
  const Call& call = whole.call();
  const v1::RunRequest& request = run.request;
  ASSIGN_OR_RETURN(DecodedRequest decoded,
                   DecodeRequest(request, call.resources(),
                                 run.windows ? Delivery::kStream : Delivery::kMessage,
                                 call.state().options.max_steps, call.state().plans.get()));
  const auto sink = std::make_shared<MessageSink>(whole);
  sink->plain = request.inputs_size() > 0 && HasPlainNumbers(request.inputs(0).array());
  sink->windows = run.windows;
  if (run.windows) RETURN_IF_ERROR(run.windows->ExpectInputs(decoded));

  sink->max_bytes = request.options().max_reply_bytes();
  const bool in_reply = !request.options().has_output_region() && !run.windows;
  int64_t reply_bytes = 0;
  for (const Plan::Port& output : decoded.plan.outputs) {
    const Plan::Value& value = decoded.plan.values[output.value];
    const bool foreseen = value.bound == 0 && !value.kept && in_reply;
    sink->outputs.push_back({foreseen});
    if (foreseen) reply_bytes += sink->BytesOf(value.spec);
  }
  RETURN_IF_ERROR(sink->Charge(reply_bytes));

  sink->router = OutputRouter(call.resources(), decoded);
  auto source = std::make_shared<InputQueue>(decoded.plan, std::move(decoded.elements));
  auto done = [sink, reply = std::move(run.reply)](const absl::StatusOr<Report>& report) mutable {
    const absl::Status status = sink->router.Commit(report);
    if (status.ok()) {
      v1::RunResponse response = sink->Respond(*report);
      reply(response);
    }
    sink->rpc.Answer(status);
  };
  return whole.Submit({.plan = std::move(decoded.plan),
                       .placements = std::move(decoded.placements),
                       .source = std::move(source),
                       .sink = sink,
                       .windows = run.windows,
                       .done = std::move(done),
                       .host_bytes = run.message_bytes,
                       .inputs_at_hand = !run.windows,
                       .run_in_submit = run.run_in_submit},
                      request.options());
}

}  // namespace gpulane::server
