#pragma once

#include <string_view>

namespace gpulane::server {

// Tells systemd of a state such as "READY=1", if it has asked for that with NOTIFY_SOCKET.
void NotifySystemd(std::string_view state);

}  // namespace gpulane::server
