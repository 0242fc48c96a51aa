// Writing what the daemon returned, and printing its report.
#pragma once

#include <vector>

#include "client/cli/args/arguments.h"
#include "client/formats/writer.h"

namespace gpulane::cli {

struct Outcome {
  Reply reply;
  absl::Duration round_trip;
};

// With --json and no -o, results go into the JSON object.
bool ResultInJson(const Arguments& arguments);

// --trace, --timing and --json, for these results.
absl::Status PrintReport(const Arguments& arguments, const Outcome& outcome,
                         std::span<const NamedArray> results);

// For outputs that stayed on the device.
absl::Status PrintHandles(const Arguments& arguments, const Outcome& outcome);

// Writes `results`, one for each of the reply's outputs, and prints the report. Several go side by
// side into one table, or into a file each if -o has {} to stand for their names.
absl::Status Deliver(const Arguments& arguments, const Outcome& outcome,
                     std::vector<Dataset> results, Writer& writer);

}  // namespace gpulane::cli
