#include "client/transport/transports.h"

namespace gpulane::client {

v1::RunRequest Attempt::ToMessage(int64_t inline_bytes, bool by_span) const {
  v1::RunRequest message;
  for (const auto& [name, array, handle] : request.inputs) {
    v1::NamedArray& input = *message.add_inputs();
    input.set_name(name);
    v1::Array& described = *input.mutable_array();
    described.set_weak(array.weak());
    described.set_handle(handle);
    if (!handle.empty()) continue;
    described.set_dtype(array.dtype());
    described.mutable_shape()->Assign(array.shape().begin(), array.shape().end());
    const int64_t bytes = std::ssize(array.bytes());
    if (const auto span =
            by_span && bytes > kInlineBytes ? daemon.SpanOf(array.bytes()) : std::nullopt) {
      *described.mutable_region() = *span;
    } else if (bytes <= inline_bytes) {
      described.set_data(ToCord(array));
    }
  }
  message.mutable_steps()->Assign(request.steps.begin(), request.steps.end());
  message.mutable_outputs()->Assign(request.outputs.begin(), request.outputs.end());

  v1::Options& chosen = *message.mutable_options();
  if (options.device) chosen.set_device(*options.device);
  chosen.set_timeline(options.timeline);
  chosen.set_max_reply_bytes(max_reply_bytes);
  if (options.store)
    chosen.mutable_store()->set_expiry_seconds(absl::ToDoubleSeconds(options.expiry));
  if (const auto span =
          by_span && options.into ? daemon.SpanOf(options.into->bytes()) : std::nullopt) {
    *chosen.mutable_output_region() = *span;
  }
  return message;
}

}  // namespace gpulane::client
