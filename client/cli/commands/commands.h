#pragma once

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// Runs the command to its end. InvalidArgument means that the input or the flags are wrong.
absl::Status RunCommand(const Arguments& arguments);

}  // namespace gpulane::cli
