#pragma once

#include "client/cli/args/arguments.h"
#include "client/cli/layout/layout_finder.h"

namespace gpulane::cli {

// gpulane bench.
absl::Status Bench(const Arguments& arguments);

// What it measures, on random data.
absl::StatusOr<Request> RequestForBench(const Arguments& arguments, LayoutFinder& layouts);

}  // namespace gpulane::cli
