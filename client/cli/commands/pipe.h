// Raw frames in and raw frames out, block by block.
#pragma once

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// Whether a command that computes does so as a pipe, and not on all of its input at once.
bool IsPipe(const Arguments& arguments);

absl::Status RunPipe(const Arguments& arguments);

}  // namespace gpulane::cli
