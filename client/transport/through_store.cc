#include <algorithm>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/transport/array_transfer.h"
#include "client/transport/outputs.h"
#include "client/transport/temporaries.h"
#include "client/transport/transports.h"

namespace gpulane::client {

absl::StatusOr<Reply> RunThroughStore(const Attempt& attempt, Transport transport) {
  // An input that is stored cannot be stored again as an output.
  for (const NamedArray& input : attempt.request.inputs) {
    if (std::ranges::count(attempt.request.outputs, input.name) > 0) return RunStream(attempt);
  }
  RETURN_IF_ERROR(attempt.daemon.CheckSingleDaemon(attempt.deadline));
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const auto transfer, ArrayTransfer::Create(attempt.daemon, transport,
                                                              attempt.deadline, attempt.options));
  Temporaries made(attempt.daemon);

  Request request = attempt.request;
  CallOptions options = attempt.options;
  std::optional<int> device = options.device;
  for (NamedArray& input : request.inputs) {
    if (!input.handle.empty() || std::ssize(input.array.bytes()) <= kInlineBytes) continue;
    ASSIGN_OR_RETURN(const v1::StoredArray stored,
                     transfer->Put(input.array, device, Temporaries::kExpiry));
    made.Add(input.handle = stored.handle());
    device = stored.device();
  }
  if (!options.store) options.expiry = Temporaries::kExpiry;
  options.store = true;
  ASSIGN_OR_RETURN(Reply reply, RunUnary({attempt.daemon, request, options, attempt.deadline}));

  if (!attempt.options.store) {
    for (const NamedArray& output : reply.outputs) made.Add(output.handle);
    OutputSpace space(options.into);
    for (NamedArray& output : reply.outputs) {
      ASSIGN_OR_RETURN(output.array, space.Take(output.array.dtype(), output.array.shape()));
      RETURN_IF_ERROR(transfer->Get(std::exchange(output.handle, {}), output.array));
    }
  }
  reply.transport = transfer->transport();
  AddTransfers(transfer->timing(), *reply.report.mutable_timing());
  reply.report.mutable_timing()->set_total_ms(absl::ToDoubleMilliseconds(absl::Now() - start));
  return reply;
}

}  // namespace gpulane::client
