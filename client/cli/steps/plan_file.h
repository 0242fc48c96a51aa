#pragma once

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// Reads --plan: the `steps` and `outputs` of a RunRequest, in protobuf's JSON. Its inputs are
// the files of --input; IN has yet to go before them. Empty without --plan.
absl::StatusOr<Request> LoadPlan(const Arguments& arguments);

}  // namespace gpulane::cli
