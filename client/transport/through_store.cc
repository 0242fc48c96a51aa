#include <algorithm>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/transport/array_transfer.h"
#include "client/transport/chunks.h"
#include "client/transport/outputs.h"
#include "client/transport/temporaries.h"
#include "client/transport/transports.h"

namespace gpulane::client {
namespace {

// Where the call would run by any other transport: on the device that it names, or that has its
// largest stored input.
absl::StatusOr<std::optional<int>> DeviceFor(const Attempt& attempt) {
  std::optional<int> device = attempt.options.device;
  if (device) return device;
  int64_t most = -1;
  for (const NamedArray& input : attempt.request.inputs) {
    if (input.handle.empty()) continue;
    ASSIGN_OR_RETURN(const auto listed, attempt.daemon.ListArrays(input.handle, attempt.deadline));
    for (const v1::StoredArray& stored : listed.arrays()) {
      ASSIGN_OR_RETURN(const int64_t bytes,
                       BytesFor(stored.dtype(), {stored.shape().begin(), stored.shape().end()}));
      if (bytes > most) device = stored.device();
      most = std::max(most, bytes);
    }
  }
  return device;
}

// The request, with handles in place of the large inputs that the daemon cannot read in place.
absl::StatusOr<Request> StoreInputs(const Attempt& attempt, bool by_span, ArrayTransfer& transfer,
                                    Temporaries& made) {
  Request request = attempt.request;
  std::optional<int> device;
  for (NamedArray& input : request.inputs) {
    const std::span<char> bytes = input.array.bytes();
    if (!input.handle.empty() || std::ssize(bytes) <= kInlineBytes ||
        (by_span && attempt.daemon.SpanOf(bytes)))
      continue;
    if (!device) {
      ASSIGN_OR_RETURN(device, DeviceFor(attempt));
    }
    ASSIGN_OR_RETURN(const v1::StoredArray stored,
                     transfer.Put(input.array, device, Temporaries::kExpiry));
    made.Add(input.handle = stored.handle());
    device = stored.device();
  }
  return request;
}

}  // namespace

absl::StatusOr<Reply> RunThroughStore(const Attempt& attempt, Transport transport, bool by_span) {
  // An input that is stored cannot be stored again as an output.
  for (const NamedArray& input : attempt.request.inputs) {
    if (std::ranges::count(attempt.request.outputs, input.name) > 0)
      return RunStream(attempt, by_span);
  }
  RETURN_IF_ERROR(attempt.daemon.CheckSingleDaemon(attempt.deadline));
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const auto transfer, ArrayTransfer::Create(attempt.daemon, transport,
                                                              attempt.deadline, attempt.options));
  Temporaries made(attempt.daemon);
  ASSIGN_OR_RETURN(const Request request, StoreInputs(attempt, by_span, *transfer, made));

  CallOptions options = attempt.options;
  const bool in_place = by_span && options.into && attempt.daemon.SpanOf(options.into->bytes());
  const bool fetches = !options.store && !in_place;
  if (fetches) {
    options.store = true;
    options.expiry = Temporaries::kExpiry;
  }
  ASSIGN_OR_RETURN(
      Reply reply,
      RunUnary({attempt.daemon, request, options, attempt.deadline, attempt.needed}, by_span));

  if (fetches) {
    for (const NamedArray& output : reply.outputs) made.Add(output.handle);
    OutputSpace space(options.into);
    for (NamedArray& output : reply.outputs) {
      ASSIGN_OR_RETURN(output.array, space.Take(output.array.dtype(), output.array.shape()));
      RETURN_IF_ERROR(transfer->Get(std::exchange(output.handle, {}), output.array));
    }
  }
  reply.transport = by_span ? Transport::kShared : transfer->transport();
  AddTransfers(transfer->timing(), *reply.report.mutable_timing());
  reply.report.mutable_timing()->set_total_ms(absl::ToDoubleMilliseconds(absl::Now() - start));
  return reply;
}

}  // namespace gpulane::client
