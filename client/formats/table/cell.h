// Reading numbers as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string_view>

#include "absl/numeric/int128.h"

namespace gpulane::client {

struct Number {
  double value = 0;
  // Set if it is written as an integer, of up to 37 digits.
  std::optional<absl::int128> whole;

  // What `value` leaves out of `whole`.
  absl::int128 RoundingError() const { return whole ? *whole - absl::int128(value) : 0; }
};

// `decimal` is '.' or ','.
std::optional<Number> ParseNumber(std::string_view text, char decimal);

// The same, but the other mark or any kind of space may stand before every third digit.
std::optional<Number> ParseCell(std::string_view cell, char decimal);

// With either decimal mark.
inline bool IsNumber(std::string_view cell) { return ParseCell(cell, '.') || ParseCell(cell, ','); }

// Empty, NA, N/A, null and the like.
bool IsMissing(std::string_view cell);

// Such as #DIV/0! or #NAME?.
bool IsSpreadsheetError(std::string_view cell);

inline bool IsText(std::string_view cell) { return !IsMissing(cell) && !IsNumber(cell); }

// Text that does not even begin like a number, as a mistyped one or a date would.
bool IsLabel(std::string_view cell);

}  // namespace gpulane::client
