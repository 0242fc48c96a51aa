#include <ranges>
#include <thread>

#include "base/byte_size.h"
#include "base/status_macros.h"
#include "client/transports.h"
#include "client/wire.h"

namespace gpulane::client {
namespace {

using Stream = grpc::ClientReaderWriter<v1::RunStreamRequest, v1::RunStreamResponse>;

constexpr int64_t kChunkBytes = 2 * kMiB;

// Masks go in the header, where planning can read them.
constexpr int64_t kInlineBytes = 16 * kKiB;

// Stops at a failed write: the reader then learns why.
void WriteAll(Stream& stream, const Request& request, const CallOptions& options) {
  v1::RunStreamRequest message;
  *message.mutable_header() = ToMessage(request, options, kInlineBytes);
  if (!stream.Write(message)) return;
  // The first input goes last, because steps can start on part of it once they have the others.
  for (const auto& [name, array] : std::views::reverse(request.inputs)) {
    const absl::Cord bytes = ToCord(array);
    if (std::ssize(bytes) <= kInlineBytes) continue;
    message.mutable_chunk()->set_name(name);
    for (size_t offset = 0; offset < bytes.size(); offset += kChunkBytes) {
      message.mutable_chunk()->set_data(bytes.Subcord(offset, kChunkBytes));
      if (!stream.Write(message)) return;
    }
  }
  stream.WritesDone();
}

absl::Status ReadAll(Stream& stream, OutputCollector& collector, v1::Report& report) {
  for (v1::RunStreamResponse message; stream.Read(&message);) {
    if (message.has_output()) RETURN_IF_ERROR(collector.Begin(message.output()));
    if (message.has_chunk())
      RETURN_IF_ERROR(collector.Append(message.chunk().name(), message.chunk().data()));
    if (message.has_report()) report = message.report();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Reply> RunStream(Stub& stub, const Request& request, const CallOptions& options) {
  grpc::ClientContext context;
  SetTimeout(context, options.timeout);
  const std::unique_ptr<Stream> stream = stub.RunStream(&context);

  // Results come back while the input is still going out.
  std::thread writer([&] { WriteAll(*stream, request, options); });
  OutputCollector collector;
  Reply reply{.transport = Transport::kStream};
  const absl::Status read = ReadAll(*stream, collector, reply.report);
  if (!read.ok()) context.TryCancel();
  writer.join();
  const absl::Status finished = FromGrpc(stream->Finish());

  RETURN_IF_ERROR(read);
  RETURN_IF_ERROR(finished);
  ASSIGN_OR_RETURN(reply.outputs, std::move(collector).Finish());
  return reply;
}

}  // namespace gpulane::client
