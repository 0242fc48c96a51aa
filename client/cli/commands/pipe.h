// Raw frames in and raw frames out, block by block.
#pragma once

#include "client/cli/args/arguments.h"
#include "client/cli/layout/layout_finder.h"

namespace gpulane::cli {

// Whether a command that computes does so as a pipe, and not on all of its input at once.
bool IsPipe(const Arguments& arguments);

// A pipe's arguments as the two functions below take them. Refuses the flags that a pipe cannot
// have.
absl::StatusOr<Arguments> AsFlow(Arguments arguments);

absl::Status RunPipe(const Arguments& arguments);

// What RunPipe() would begin its flow with. It reads no frames.
absl::StatusOr<Request> RequestForPipe(const Arguments& arguments, LayoutFinder& layouts);

}  // namespace gpulane::cli
