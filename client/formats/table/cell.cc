#include "client/formats/table/cell.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "fast_float/fast_float.h"

namespace gpulane::client {
namespace {

bool AllDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

// Whether `digits` is like 12,345,678.
bool IsGrouped(std::string_view digits, char separator) {
  if (digits.size() % 4 == 0 || digits[0] == '0') return false;
  for (size_t i = 0; i < digits.size(); ++i) {
    if ((digits.size() - i) % 4 == 0 ? digits[i] != separator : !absl::ascii_isdigit(digits[i]))
      return false;
  }
  return true;
}

}  // namespace

std::optional<Number> ParseNumber(std::string_view cell, char decimal) {
  constexpr std::string_view kMinusSign = "\xE2\x88\x92";
  const bool negative = absl::ConsumePrefix(&cell, "-") || absl::ConsumePrefix(&cell, kMinusSign);
  if (!negative) absl::ConsumePrefix(&cell, "+");
  if (cell.empty() || cell[0] == '-') return std::nullopt;

  std::string ungrouped;
  if (const char separator = decimal == '.' ? ',' : '.'; absl::StrContains(cell, separator)) {
    const size_t mark = cell.find(decimal);
    if (cell.rfind(separator) > mark || !IsGrouped(cell.substr(0, mark), separator))
      return std::nullopt;
    ungrouped = cell;
    std::erase(ungrouped, separator);
    cell = ungrouped;
  }

  Number number;
  const auto [end, error] = fast_float::from_chars_advanced(
      cell.data(), cell.data() + cell.size(), number.value,
      fast_float::parse_options(fast_float::chars_format::general, decimal));
  // Too small is 0, but too large is not infinity.
  if (end != cell.data() + cell.size() || (error != std::errc() && number.value != 0))
    return std::nullopt;
  if (absl::int128 whole; AllDigits(cell) && absl::SimpleAtoi(cell, &whole))
    number.whole = negative ? -whole : whole;
  if (negative) number.value = -number.value;
  return number;
}

bool IsMissing(std::string_view cell) {
  static constexpr std::array kWords = {"", "NA", "N/A", "#N/A", "<NA>", "null", "None"};
  return std::ranges::any_of(kWords,
                             [&](const char* word) { return absl::EqualsIgnoreCase(cell, word); });
}

bool IsSpreadsheetError(std::string_view cell) {
  return cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?')) &&
         std::ranges::none_of(cell, absl::ascii_islower);
}

}  // namespace gpulane::client
