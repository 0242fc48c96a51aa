// The commands and their flags.
#pragma once

#include <variant>

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// The arguments, or the status to exit with after having printed help or an error.
std::variant<Arguments, int> ParseArguments(int argc, char** argv);

}  // namespace gpulane::cli
