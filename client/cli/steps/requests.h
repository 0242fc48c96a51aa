#pragma once

#include <span>

#include "client/cli/args/arguments.h"
#include "client/cli/layout/layout_finder.h"
#include "client/formats/writer.h"

namespace gpulane::cli {

// What `steps` ask of the daemon, with the defaults of the kind of file that `input` is.
absl::StatusOr<Request> ComposeRequest(const Arguments& arguments,
                                       std::span<const StepArguments> steps, const Dataset& input,
                                       Format output, LayoutFinder& layouts);

// All that a command asks about `input`: LoadPlan()'s `plan` or else its own steps, and --outputs.
absl::StatusOr<Request> RequestFor(const Arguments& arguments, Request plan, const Dataset& input,
                                   Format output, LayoutFinder& layouts);

}  // namespace gpulane::cli
