#include <algorithm>
#include <thread>

#include "absl/functional/function_ref.h"
#include "base/status_macros.h"
#include "client/transport/chunks.h"
#include "client/transport/outputs.h"
#include "client/transport/transports.h"

namespace gpulane::client {
namespace {

// These two stop at a failed write: the reader then learns why.

// The first input goes last, because steps can start on part of it once they have the others.
void WriteEachWhole(Stream& stream, const Request& request, const v1::RunRequest& header,
                    ByteCounter counter) {
  std::vector<const NamedArray*> unsent;
  for (int i = header.inputs_size() - 1; i >= 0; --i) {
    const v1::Array& described = header.inputs(i).array();
    if (!described.data().empty() || !described.handle().empty() || described.has_region())
      continue;
    unsent.push_back(&request.inputs[i]);
    counter.Expect(std::ssize(request.inputs[i].array.bytes()));
  }
  for (const NamedArray* input : unsent) {
    if (!WriteInChunks(stream, input->name, input->array, counter)) return;
  }
}

// Each turn sends the same share of every input.
void WriteInTurns(Stream& stream, const std::vector<const NamedArray*>& inputs,
                  ByteCounter counter) {
  int64_t turns = 0;
  for (const NamedArray* input : inputs) {
    turns = std::max(turns, std::ssize(input->array.bytes()) / kChunkBytes + 1);
    counter.Expect(std::ssize(input->array.bytes()));
  }
  for (int64_t turn = 0; turn < turns; ++turn) {
    for (const NamedArray* input : inputs) {
      const absl::Cord bytes = ToCord(input->array);
      const int64_t share = std::ssize(bytes) / turns + 1;
      const absl::Cord chunk = bytes.Subcord(turn * share, share);
      if (!stream.Write(ChunkOf(input->name, chunk))) return;
      counter.Add(std::ssize(chunk));
    }
  }
}

absl::Status ReadAll(Stream& stream, OutputCollector& collector, v1::Report& report,
                     ByteCounter counter) {
  for (v1::RunStreamResponse message; stream.Read(&message);) {
    if (message.has_output()) {
      ASSIGN_OR_RETURN(const int64_t awaited, collector.Begin(message.output()));
      counter.Expect(awaited);
    }
    if (message.has_chunk()) {
      RETURN_IF_ERROR(collector.Append(message.chunk().name(), message.chunk().data()));
      counter.Add(std::ssize(message.chunk().data()));
    }
    if (message.has_report()) report = message.report();
  }
  return absl::OkStatus();
}

absl::StatusOr<Reply> RunOnStream(const Attempt& attempt, const v1::RunRequest& header,
                                  Transport transport,
                                  absl::FunctionRef<void(Stream&, ByteCounter)> write_chunks) {
  const ByteCounter sent = ByteCounter::Sent(attempt.options.progress);
  const ByteCounter received = ByteCounter::Received(attempt.options.progress);
  sent.Restart();
  received.Restart();
  const auto context = ContextUntil(attempt.deadline, attempt.options.stop);
  Stub& stub = attempt.daemon.stub();
  const std::unique_ptr<Stream> stream =
      transport == Transport::kFlow ? stub.Flow(context.get()) : stub.RunStream(context.get());

  // Results come back while the input is still going out.
  std::thread writer([&] {
    v1::RunStreamRequest message;
    *message.mutable_header() = header;
    if (stream->Write(message)) write_chunks(*stream, sent);
    stream->WritesDone();
  });
  OutputCollector collector(attempt.options.into, header.options());
  Reply reply{.transport = transport};
  const absl::Status read = ReadAll(*stream, collector, reply.report, received);
  if (!read.ok()) context->TryCancel();
  writer.join();
  const absl::Status finished = FromGrpc(stream->Finish(), *context);

  RETURN_IF_ERROR(read);
  RETURN_IF_ERROR(finished);
  ASSIGN_OR_RETURN(reply.outputs, std::move(collector).Finish());
  RETURN_IF_ERROR(attempt.CheckRevision(reply));
  return reply;
}

absl::StatusOr<Reply> RunFlowOf(const Attempt& attempt, const FlowingInputs& positions) {
  const Request& request = attempt.request;
  const v1::RunRequest header = attempt.ToFlow(positions);
  std::vector<const NamedArray*> flowing;
  for (const int position : positions) flowing.push_back(&request.inputs[position]);
  RETURN_IF_ERROR(CheckFitsMessage(header));
  ASSIGN_OR_RETURN(Reply reply, RunOnStream(
                                    attempt, header, Transport::kFlow,
                                    [&](Stream& stream, ByteCounter counter) {
                                      WriteInTurns(stream, flowing, counter);
                                    }));
  // Those that flow have come first.
  std::ranges::stable_sort(reply.outputs, {}, [&](const NamedArray& output) {
    return std::ranges::find(request.outputs, output.name);
  });
  return reply;
}

}  // namespace

absl::StatusOr<Reply> RunStream(const Attempt& attempt, bool by_span) {
  const v1::RunRequest header = attempt.ToMessage(kInlineBytes, by_span);
  return RunOnStream(attempt, header, by_span ? Transport::kShared : Transport::kStream,
                     [&](Stream& stream, ByteCounter counter) {
                       WriteEachWhole(stream, attempt.request, header, counter);
                     });
}

absl::StatusOr<Reply> RunFlow(const Attempt& attempt) {
  return TryFlows<Reply>(attempt.request,
                         [&](const FlowingInputs& flowing) { return RunFlowOf(attempt, flowing); });
}

}  // namespace gpulane::client
