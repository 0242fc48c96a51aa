#pragma once

#include <vector>

#include "server/rpc/server_state.h"

namespace gpulane::server {

// The state of the daemon, for the metrics. docs/operating.md lists them.
std::vector<Reading> TakeReadings(const ServerState& state);

}  // namespace gpulane::server
