// Reading numbers as people and spreadsheets write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/numeric/int128.h"

namespace gpulane::client {

struct Number {
  double value = 0;
  // Set if it is written as an integer.
  std::optional<absl::int128> whole;
};

// `decimal` is '.' or ','. The other may group thousands, if it stands every three digits.
std::optional<Number> ParseNumber(std::string_view cell, char decimal);

// With either decimal mark.
inline bool IsNumber(std::string_view cell) {
  return ParseNumber(cell, '.') || ParseNumber(cell, ',');
}

// Empty, NA, N/A, null and the like.
bool IsMissing(std::string_view cell);

// Such as #DIV/0! or #NAME?.
bool IsSpreadsheetError(std::string_view cell);

}  // namespace gpulane::client
