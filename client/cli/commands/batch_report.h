#pragma once

#include <optional>
#include <span>
#include <string>

#include "client/cli/files/results.h"

namespace gpulane::cli {

// One of many inputs, and how it went.
struct FileJob {
  // `failure`, with the input's name before it if it is about this input.
  absl::Status Named(const absl::Status& failure) const;

  std::string input;
  std::string output;
  absl::Status status = absl::AbortedError("the command ended before its turn");
  // Without the outputs.
  std::optional<Outcome> outcome;
};

// --trace, --timing and --json, with the times summed over the files.
absl::Status PrintBatchReport(const Arguments& arguments, std::span<const FileJob> jobs);

}  // namespace gpulane::cli
