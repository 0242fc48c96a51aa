#pragma once

#include <vector>
#include "client/cli/args/arguments.h"
#include "client/cli/commands/batch_report.h"

namespace gpulane::cli {

// Does the command for each input, several at once, into --output-dir. A file that fails is named,
// and the rest are done.
absl::Status RunBatch(const Arguments& arguments);

// Each input, and its output in --output-dir. Refuses outputs that would replace an input or each
// other.
absl::StatusOr<std::vector<FileJob>> PlanJobs(const Arguments& arguments);

}  // namespace gpulane::cli
