#pragma once

#include <span>
#include <string_view>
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

// Whether every further file would fail as one has. Data is lost when a disk is full or broken.
bool EndsBatch(const absl::Status& status);

// OK, or how many of the files have met this `fate`.
absl::Status Tally(std::span<const FileJob> jobs, std::string_view fate);

}  // namespace gpulane::cli
