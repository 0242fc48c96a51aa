// --dry-run: has the daemon plan a command's request, and prints the plan. It computes nothing and
// writes no file.
#pragma once

#include "absl/functional/function_ref.h"
#include "client/cli/layout/layout_finder.h"

namespace gpulane::cli {

using MakeRequest = absl::FunctionRef<absl::StatusOr<Request>(const Arguments&, LayoutFinder&)>;

// Fails, after printing, if the request is past one of the daemon's limits.
absl::Status DryRun(const Arguments& arguments, MakeRequest make_request);

// For each of many inputs. As in a real run, one that fails is named, and the rest go on.
absl::Status DryRunBatch(const Arguments& arguments);

}  // namespace gpulane::cli
