// The flags of each operation, which are the same on its command and in a chain.
#pragma once

#include "CLI/CLI.hpp"
#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// Declares the flags of the operation `step.name`, which fill in `step`. False if there is no such
// operation.
bool AddStepFlags(CLI::App& command, StepArguments& step);

std::vector<std::string> StepNames();

}  // namespace gpulane::cli
