#pragma once

#include <span>

#include "client/cli/arguments.h"
#include "client/formats/writer.h"

namespace gpulane::cli {

// What `steps` ask of the daemon, with the defaults of the kind of file that `input` is.
absl::StatusOr<Request> ComposeRequest(const Arguments& arguments,
                                       std::span<const StepArguments> steps, const Dataset& input,
                                       Format output);

}  // namespace gpulane::cli
