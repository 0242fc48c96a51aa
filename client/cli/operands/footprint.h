#pragma once

#include <string>
#include <string_view>

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

inline constexpr std::string_view kFootprintList = "disk:R or ball:R";

// The window of a rank filter, as bool: one of kFootprintList, or whatever is not 0 among typed
// numbers or in a file.
absl::StatusOr<Array> LoadFootprint(const Arguments& arguments, const std::string& text);

}  // namespace gpulane::cli
