#pragma once

#include "absl/functional/function_ref.h"
#include "client/cli/files/results.h"

namespace gpulane::cli {

using Send = absl::FunctionRef<absl::StatusOr<Outcome>(const Request&)>;

// Whether the command only changes the format, and so calls no Send.
bool Converts(const Arguments& arguments);

// Reads IN whole, has `send` compute on it, and writes -o.
absl::Status ProcessFile(const Arguments& arguments, Send send);

// One timed call.
absl::StatusOr<Outcome> TimedRun(const Arguments& arguments, const Client& client,
                                 const Request& request, const CallOptions& options);

}  // namespace gpulane::cli
