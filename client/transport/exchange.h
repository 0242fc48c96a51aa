// The transports of one message each way on an open stream: kLocal and kExchange.
#pragma once

#include <optional>

#include "client/transport/transports.h"

namespace gpulane::client {

// Nothing if the call has to go by RPCs of its own. None of it has then run.
std::optional<absl::StatusOr<Reply>> RunIfExchanged(const Attempt& attempt);

}  // namespace gpulane::client
