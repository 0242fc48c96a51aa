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

absl::StatusOr<Reply> RunThroughStore(const Errand& errand, Transport way) {
  // An input that is stored cannot be stored again as an output.
  for (const NamedArray& input : errand.request.inputs) {
    if (std::ranges::count(errand.request.outputs, input.name) > 0) return RunStream(errand);
  }
  RETURN_IF_ERROR(errand.connections.CheckLeadsToOne(errand.deadline));
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const auto mover,
                   Mover::Create(errand.connections, way, errand.deadline, errand.options));
  Temporaries made(errand.connections);

  Request request = errand.request;
  CallOptions options = errand.options;
  std::optional<int> device = options.device;
  for (NamedArray& input : request.inputs) {
    if (!input.handle.empty() || std::ssize(input.array.bytes()) <= kInlineBytes) continue;
    ASSIGN_OR_RETURN(const v1::StoredArray stored,
                     mover->Put(input.array, device, Temporaries::kExpiry));
    made.Add(input.handle = stored.handle());
    device = stored.device();
  }
  if (!options.store) options.expiry = Temporaries::kExpiry;
  options.store = true;
  ASSIGN_OR_RETURN(Reply reply, RunUnary({errand.connections, request, options, errand.deadline}));

  if (!errand.options.store) {
    for (const NamedArray& output : reply.outputs) made.Add(output.handle);
    OutputSpace space(options.into);
    for (NamedArray& output : reply.outputs) {
      ASSIGN_OR_RETURN(output.array, space.Take(output.array.dtype(), output.array.shape()));
      RETURN_IF_ERROR(mover->Get(std::exchange(output.handle, {}), output.array));
    }
  }
  reply.transport = mover->way();
  AddTransfers(mover->timing(), *reply.report.mutable_timing());
  reply.report.mutable_timing()->set_total_ms(absl::ToDoubleMilliseconds(absl::Now() - start));
  return reply;
}

}  // namespace gpulane::client
