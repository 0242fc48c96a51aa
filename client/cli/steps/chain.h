#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// Reads 'step | step | ...'. Words are parted by spaces, and either kind of quotes keeps them
// together.
absl::StatusOr<std::vector<StepArguments>> ParseChain(std::string_view text);

// What errors call a step, counted from 0. As in the daemon's, an only step has no label.
std::string LabelOf(size_t index, size_t steps);

}  // namespace gpulane::cli
