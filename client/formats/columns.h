// Picking one of a table's columns, a file's channels or an archive's arrays.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gpulane::client {

// The first of some names, for a message.
std::string QuoteAll(std::span<const std::string> names);

// The column with this name, or else this number, counted from 1.
absl::StatusOr<int64_t> FindColumn(std::string_view wanted, std::span<const std::string> names,
                                   int64_t columns);

}  // namespace gpulane::client
