#pragma once

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// Does the command for each input, several at once, into --output-dir. A file that fails is named,
// and the rest are done.
absl::Status RunBatch(const Arguments& arguments);

}  // namespace gpulane::cli
