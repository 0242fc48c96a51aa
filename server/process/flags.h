#pragma once

#include <variant>

#include "gpu/device/discovery.h"
#include "gpu/schedule/runtime.h"
#include "server/rpc/options.h"

namespace gpulane::server {

struct Flags {
  DeviceSelection devices;
  RuntimeOptions runtime;
  DaemonOptions daemon;
  Clock::duration drain_timeout = std::chrono::seconds(30);
};

// The flags, or the status to exit with after having printed help or an error.
std::variant<Flags, int> ParseFlags(int argc, char** argv);

}  // namespace gpulane::server
