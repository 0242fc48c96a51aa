#pragma once

#include "absl/functional/function_ref.h"
#include "client/cli/files/results.h"
#include "client/cli/layout/layout_finder.h"

namespace gpulane::cli {

using Send = absl::FunctionRef<absl::StatusOr<Outcome>(const Request&)>;

// Whether the command only changes the format, and so calls no Send.
bool Converts(const Arguments& arguments);

// Reads IN whole, has `send` compute on it, and writes -o.
absl::Status ProcessFile(const Arguments& arguments, LayoutFinder& layouts, Send send);

// What ProcessFile() would send. It writes nothing.
absl::StatusOr<Request> RequestForFile(const Arguments& arguments, LayoutFinder& layouts);

// One timed call.
absl::StatusOr<Outcome> TimedRun(const Arguments& arguments, LazyConnection& connection,
                                 const Request& request, const CallOptions& options);

}  // namespace gpulane::cli
