#pragma once

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// gpulane bench.
absl::Status Bench(const Arguments& arguments);

}  // namespace gpulane::cli
