#include "client/wire.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/byte_size.h"
#include "base/status_macros.h"

namespace gpulane::client {

std::unique_ptr<grpc::ClientContext> ContextUntil(absl::Time deadline) {
  auto context = std::make_unique<grpc::ClientContext>();
  context->set_deadline(absl::ToChronoTime(deadline));
  return context;
}

absl::Status Malformed() { return absl::DataLossError("the daemon's reply is malformed"); }

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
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

absl::Status CheckFitsMessage(const v1::RunRequest& request) {
  const auto bytes = static_cast<int64_t>(request.ByteSizeLong());
  if (bytes < 2 * kGiB) return absl::OkStatus();
  return absl::ResourceExhaustedError(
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

absl::StatusOr<Array> OutputCollector::PlaceFor(const v1::Array& sent) const {
  Shape shape(sent.shape().begin(), sent.shape().end());
  const absl::StatusOr<int64_t> bytes = BytesFor(sent.dtype(), shape);
  if (!bytes.ok()) return Malformed();
  if (!sent.handle().empty()) return Array::Wrap(sent.dtype(), std::move(shape), nullptr);
  if (!sent.has_region()) return Array::Allocate(sent.dtype(), std::move(shape));
  const int64_t offset = sent.region().offset();
  if (offset < span_.offset() || *bytes > span_.offset() + span_.length() - offset)
    return Malformed();
  return Array::Wrap(
      sent.dtype(), std::move(shape),
      {std::make_shared<Array>(into_), into_.bytes().data() + (offset - span_.offset())});
}

absl::Status OutputCollector::Begin(const v1::NamedArray& output) {
  const v1::Array& sent = output.array();
  ASSIGN_OR_RETURN(Array array, PlaceFor(sent));
  unfilled_.push_back(sent.handle().empty() && !sent.has_region() ? array.bytes()
                                                                  : std::span<char>());
  outputs_.push_back({output.name(), std::move(array), sent.handle()});
  return Fill(unfilled_.back(), sent.data());
}

absl::Status OutputCollector::Append(std::string_view name, const absl::Cord& bytes) {
  const auto output = std::ranges::find(outputs_, name, &NamedArray::name);
  return output == outputs_.end() ? Malformed() : Fill(unfilled_[output - outputs_.begin()], bytes);
}

absl::StatusOr<std::vector<NamedArray>> OutputCollector::Finish() && {
  if (outputs_.empty() || !std::ranges::all_of(unfilled_, &std::span<char>::empty))
    return Malformed();
  return std::move(outputs_);
}

}  // namespace gpulane::client
