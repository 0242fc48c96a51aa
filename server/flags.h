#pragma once

#include <variant>

#include "gpu/device/discovery.h"
#include "server/daemon.h"

namespace gpulane::server {

struct Flags {
  DeviceSelection devices;
  RuntimeOptions runtime;
  DaemonOptions daemon;
};

// The flags, or the status to exit with after having printed help or an error.
std::variant<Flags, int> ParseFlags(int argc, char** argv);

}  // namespace gpulane::server
