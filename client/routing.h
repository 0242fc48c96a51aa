// Chooses the transport, and falls back on another where that turns out closed.
#pragma once

#include "absl/functional/function_ref.h"
#include "client/fleet.h"
#include "client/mover.h"
#include "client/transports.h"

namespace gpulane::client {

// What kind of daemon Route() will want for this.
Need NeedOf(const Request& request, const CallOptions& options);

absl::StatusOr<Reply> Route(const Errand& errand);

// Has `move` put or get one stored array of this size.
absl::Status MoveStored(Connections& connections, int64_t bytes, const CallOptions& options,
                        absl::Time deadline, absl::FunctionRef<absl::Status(Mover&)> move);

}  // namespace gpulane::client
