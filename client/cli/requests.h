// What each command asks of the daemon, from its flags and the kind of file that it was given.
#pragma once

#include "client/cli/arguments.h"
#include "client/formats/writer.h"

namespace gpulane::cli {

Request IncrementRequest(const Arguments& arguments, const Dataset& input);
absl::StatusOr<Request> ConvolveRequest(const Arguments& arguments, const Dataset& input,
                                        Format output);
absl::StatusOr<Request> SortRequest(const Arguments& arguments, const Dataset& input);
absl::StatusOr<Request> ReduceRequest(const Arguments& arguments, const Dataset& input);

}  // namespace gpulane::cli
