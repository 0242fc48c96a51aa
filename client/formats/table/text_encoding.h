#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gpulane::client {

// A text file's content with no byte order mark and with \n ending its lines. UTF-16 becomes UTF-8.
// Refuses what is not text.
absl::StatusOr<std::string> DecodeText(std::string_view bytes);

}  // namespace gpulane::client
