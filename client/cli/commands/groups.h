// reduce --by-column: a result for each distinct cell of one column, which need not hold numbers.
#pragma once

#include "client/cli/commands/one_file.h"
#include "client/formats/reader.h"

namespace gpulane::cli {

absl::StatusOr<Request> RequestForGroups(const Arguments& arguments, const Content& content);

absl::Status ReduceGroups(const Arguments& arguments, Send send, Writer& writer);

}  // namespace gpulane::cli
