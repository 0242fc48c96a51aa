#include "client/wire.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

absl::Status Malformed() { return absl::DataLossError("the daemon's reply is malformed"); }

}  // namespace

void SetTimeout(grpc::ClientContext& context, absl::Duration timeout) {
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

absl::Cord ToCord(const Array& array) {
  return absl::MakeCordFromExternal({array.bytes().data(), array.bytes().size()}, [array] {});
}

v1::RunRequest ToMessage(const Request& request, const CallOptions& options, int64_t inline_bytes) {
  v1::RunRequest message;
  for (const auto& [name, array] : request.inputs) {
    v1::NamedArray& input = *message.add_inputs();
    input.set_name(name);
    v1::Array& described = *input.mutable_array();
    described.set_dtype(array.dtype());
    described.mutable_shape()->Assign(array.shape().begin(), array.shape().end());
    described.set_weak(array.weak());
    if (std::ssize(array.bytes()) <= inline_bytes) described.set_data(ToCord(array));
  }
  message.mutable_steps()->Assign(request.steps.begin(), request.steps.end());
  message.mutable_outputs()->Assign(request.outputs.begin(), request.outputs.end());
  if (options.device) message.mutable_options()->set_device(*options.device);
  message.mutable_options()->set_timeline(options.timeline);
  return message;
}

absl::Status OutputCollector::Begin(const v1::NamedArray& output) {
  const v1::Array& sent = output.array();
  absl::StatusOr<Array> array =
      Array::Allocate(sent.dtype(), {sent.shape().begin(), sent.shape().end()});
  if (!array.ok()) return absl::IsInvalidArgument(array.status()) ? Malformed() : array.status();
  unfilled_.push_back(array->bytes());
  outputs_.push_back({output.name(), *std::move(array)});
  return Append(output.name(), sent.data());
}

absl::Status OutputCollector::Append(std::string_view name, const absl::Cord& bytes) {
  const auto output = std::ranges::find(outputs_, name, &NamedArray::name);
  if (output == outputs_.end()) return Malformed();
  std::span<char>& rest = unfilled_[output - outputs_.begin()];
  if (bytes.size() > rest.size()) return Malformed();
  for (const std::string_view chunk : bytes.Chunks()) {
    rest = rest.subspan(chunk.copy(rest.data(), chunk.size()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedArray>> OutputCollector::Finish() && {
  if (outputs_.empty() || !std::ranges::all_of(unfilled_, &std::span<char>::empty))
    return Malformed();
  return std::move(outputs_);
}

}  // namespace gpulane::client
