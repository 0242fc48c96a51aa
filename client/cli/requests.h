#pragma once

#include <span>

#include "client/cli/arguments.h"
#include "client/formats/writer.h"

namespace gpulane::cli {

// A request, and what is known of its results beforehand.
struct Work {
  Request request;
  // They still have the input's axes, so that its column names and alpha channel still fit them.
  bool keeps_layout = true;
};

// What `steps` ask of the daemon, with the defaults of the kind of file that `input` is.
absl::StatusOr<Work> ComposeWork(const Arguments& arguments, std::span<const StepArguments> steps,
                                 const Dataset& input, Format output);

}  // namespace gpulane::cli
