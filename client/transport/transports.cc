#include "client/transport/transports.h"

#include <limits>

#include "client/transport/array_transfer.h"
#include "client/transport/chunks.h"

namespace gpulane::client {

v1::RunRequest Outline(const Request& request, const CallOptions& options) {
  v1::RunRequest message;
  for (const auto& [name, array, handle] : request.inputs) {
    v1::NamedArray& input = *message.add_inputs();
    input.set_name(name);
    v1::Array& described = *input.mutable_array();
    described.set_weak(array.weak());
    described.set_widen(array.widens());
    described.set_handle(handle);
    if (!handle.empty()) continue;
    described.set_dtype(array.dtype());
    described.mutable_shape()->Assign(array.shape().begin(), array.shape().end());
    if (array.on_device()) *described.mutable_region() = array.device_span();
  }
  message.mutable_steps()->Assign(request.steps.begin(), request.steps.end());
  message.mutable_outputs()->Assign(request.outputs.begin(), request.outputs.end());

  v1::Options& chosen = *message.mutable_options();
  if (options.device) chosen.set_device(*options.device);
  chosen.set_timeline(options.timeline);
  if (options.into && options.into->on_device())
    *chosen.mutable_output_region() = options.into->device_span();
  if (options.store)
    chosen.mutable_store()->set_expiry_seconds(absl::ToDoubleSeconds(options.expiry));
  return message;
}

v1::RunRequest Attempt::ToMessage(int64_t inline_bytes, bool by_span) const {
  const auto span_of = [&](const Array& array) {
    return by_span ? daemon.SpanOf(array.bytes()) : std::nullopt;
  };
  v1::RunRequest message = Outline(request, options);
  for (int i = 0; i < message.inputs_size(); ++i) {
    const auto& [name, array, handle] = request.inputs[i];
    if (!handle.empty() || array.bytes().data() == nullptr) continue;
    v1::Array& described = *message.mutable_inputs(i)->mutable_array();
    const int64_t bytes = std::ssize(array.bytes());
    if (const auto span = bytes > kInlineBytes ? span_of(array) : std::nullopt) {
      *described.mutable_region() = *span;
    } else if (bytes <= inline_bytes) {
      described.set_data(ToCord(array));
    }
  }
  message.mutable_options()->set_max_reply_bytes(max_reply_bytes);
  if (const auto span = options.into ? span_of(*options.into) : std::nullopt)
    *message.mutable_options()->mutable_output_region() = *span;
  return message;
}

v1::RunRequest Attempt::ToFlow(const FlowingInputs& flowing) const {
  v1::RunRequest header = ToMessage(std::numeric_limits<int64_t>::max());
  for (const int input : flowing) header.mutable_inputs(input)->mutable_array()->clear_data();
  return header;
}

v1::RunRequest Attempt::ToEndlessFlow(std::vector<int>& flowing) const {
  v1::RunRequest header = ToMessage(std::numeric_limits<int64_t>::max());
  for (int i = 0; i < header.inputs_size(); ++i) {
    v1::Array& described = *header.mutable_inputs(i)->mutable_array();
    if (described.shape().empty() || described.shape(0) != 0) continue;
    described.set_shape(0, kUnknownRows);
    flowing.push_back(i);
  }
  return header;
}

absl::Status Attempt::CheckRevision(const Reply& reply) const {
  daemon.exchanges().NoteReport(reply.report);
  if (needed.IsMetBy(reply.report.revision())) return absl::OkStatus();
  daemon.ForgetRevision();
  for (const NamedArray& output : reply.outputs) {
    if (!output.handle.empty()) Discard(daemon, output.handle);
  }
  return needed.Refusal(daemon.address());
}

}  // namespace gpulane::client
