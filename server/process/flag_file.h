#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gpulane::server {

inline constexpr std::string_view kFlagFile = "--flag-file";

// The arguments, with the flags of each --flag-file put before all the others. A file has a flag on
// each line, and its value after "=" or spaces. "#" begins a comment, at a line's start or after a
// space.
absl::StatusOr<std::vector<std::string>> WithFlagFiles(const std::vector<std::string>& arguments);

}  // namespace gpulane::server
