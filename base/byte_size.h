#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gpulane {

inline constexpr int64_t kKiB = int64_t{1} << 10;
inline constexpr int64_t kMiB = int64_t{1} << 20;
inline constexpr int64_t kGiB = int64_t{1} << 30;

// "512 B", "1.5 MiB".
std::string FormatBytes(int64_t bytes);

// Reads "4096", "64K", "1.5GiB" or "2 GB". Every unit is a power of 1024.
absl::StatusOr<int64_t> ParseBytes(std::string_view text);

}  // namespace gpulane
