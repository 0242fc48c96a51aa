#pragma once

#include "client/cli/arguments.h"

namespace gpulane::cli {

// gpulane bench.
absl::Status Bench(const Arguments& arguments);

}  // namespace gpulane::cli
