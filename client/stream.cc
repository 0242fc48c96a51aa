#include <thread>

#include "base/status_macros.h"
#include "client/transports.h"
#include "client/wire.h"

namespace gpulane::client {
namespace {

using Stream = grpc::ClientReaderWriter<v1::RunStreamRequest, v1::RunStreamResponse>;

// Stops at a failed write: the reader then learns why.
void WriteAll(Stream& stream, const Request& request, const v1::RunRequest& header) {
  v1::RunStreamRequest message;
  *message.mutable_header() = header;
  if (!stream.Write(message)) return;
  // The first input goes last, because steps can start on part of it once they have the others.
  for (int i = header.inputs_size() - 1; i >= 0; --i) {
    const v1::Array& described = header.inputs(i).array();
    if (!described.data().empty() || !described.handle().empty() || described.has_region())
      continue;
    const absl::Cord bytes = ToCord(request.inputs[i].array);
    message.mutable_chunk()->set_name(request.inputs[i].name);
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

absl::StatusOr<Reply> RunStream(const Errand& errand, bool by_span) {
  const v1::RunRequest header = errand.ToMessage(kInlineBytes, by_span);
  const auto context = ContextUntil(errand.deadline);
  const std::unique_ptr<Stream> stream = errand.connections.stub().RunStream(context.get());

  // Results come back while the input is still going out.
  std::thread writer([&] { WriteAll(*stream, errand.request, header); });
  OutputCollector collector(errand.options.into.value_or(Array()),
                            header.options().output_region());
  Reply reply{.transport = by_span ? Transport::kShared : Transport::kStream};
  const absl::Status read = ReadAll(*stream, collector, reply.report);
  if (!read.ok()) context->TryCancel();
  writer.join();
  const absl::Status finished = FromGrpc(stream->Finish());

  RETURN_IF_ERROR(read);
  RETURN_IF_ERROR(finished);
  ASSIGN_OR_RETURN(reply.outputs, std::move(collector).Finish());
  return reply;
}

}  // namespace gpulane::client
