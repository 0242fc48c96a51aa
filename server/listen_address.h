#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace gpulane::server {

// Refuses an address that is malformed, one that other hosts can reach unless `insecure`, and a
// Unix socket that is in use.
absl::Status CheckListenAddress(std::string_view address, bool insecure);

// `address`, with the port that it was given if it asked for any (port 0).
std::string WithPort(std::string_view address, int port);

}  // namespace gpulane::server
