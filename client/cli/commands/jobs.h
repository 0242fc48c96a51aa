// The commands that show what runs on a daemon, and stop it.
#pragma once

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

absl::Status ListJobs(const Arguments& arguments);
absl::Status CancelJobs(const Arguments& arguments);

// On a terminal, until it is interrupted.
absl::Status Top(const Arguments& arguments);

}  // namespace gpulane::cli
