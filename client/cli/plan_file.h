#pragma once

#include "client/cli/arguments.h"

namespace gpulane::cli {

// Reads --plan: the `steps` and `outputs` of a RunRequest, in protobuf's JSON. Its inputs are
// `input`, under that name, and the files of --input.
absl::StatusOr<Request> LoadPlan(const Arguments& arguments, const Array& input);

}  // namespace gpulane::cli
