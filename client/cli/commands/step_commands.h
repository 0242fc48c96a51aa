// The commands that compute: one for each step, and run for a chain of them.
#pragma once

#include <string>
#include <string_view>

#include "CLI/CLI.hpp"
#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// Declaring the flags of every step would slow each start, so only the step that `command` names
// gets its own, which fill in `a`.
void AddStepCommands(CLI::App& app, std::string_view command, Arguments& a);

// Lines of help that name the elementwise functions, which the list of commands leaves out.
std::string FunctionsHelp();

// After parsing, IN has all words that are no flags. This moves a chain or operands out of it.
absl::Status TakeSteps(Arguments& a);

}  // namespace gpulane::cli
