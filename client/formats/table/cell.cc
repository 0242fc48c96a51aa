#include "client/formats/table/cell.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "fast_float/fast_float.h"

namespace gpulane::client {

std::optional<Number> ParseNumber(std::string_view text, char decimal) {
  const bool negative = absl::ConsumePrefix(&text, "-") || absl::ConsumePrefix(&text, "\u2212");
  if (!negative) absl::ConsumePrefix(&text, "+");
  if (text.empty() || text[0] == '-') return std::nullopt;

  Number number;
  const auto [end, error] = fast_float::from_chars_advanced(
      text.data(), text.data() + text.size(), number.value,
      fast_float::parse_options(fast_float::chars_format::general, decimal));
  // Too small is 0, but too large is not infinity.
  if (end != text.data() + text.size() || (error != std::errc() && number.value != 0))
    return std::nullopt;
  if (absl::int128 whole; number.value < 1e37 && std::ranges::all_of(text, absl::ascii_isdigit) &&
                          absl::SimpleAtoi(text, &whole))
    number.whole = negative ? -whole : whole;
  if (negative) number.value = -number.value;
  return number;
}

std::optional<Number> ParseCell(std::string_view cell, char decimal) {
  if (std::optional<Number> number = ParseNumber(cell, decimal)) return number;
  constexpr std::string_view kDigits = "0123456789";
  constexpr std::string_view kSpaces =
      " \u00A0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u202F\u205F\u3000";
  const size_t start = cell.find_first_of(kDigits);
  const size_t end = cell.find_first_not_of(kDigits, start);
  if (end == cell.npos || end - start > 3 || cell[start] == '0' || cell.find(decimal) < end)
    return std::nullopt;
  const std::string_view separator = cell.substr(end, cell.find_first_of(kDigits, end) - end);
  if (separator != (decimal == '.' ? "," : ".") && !absl::StrContains(kSpaces, separator))
    return std::nullopt;
  std::string ungrouped(cell.substr(0, end));
  for (cell.remove_prefix(end); absl::ConsumePrefix(&cell, separator); cell.remove_prefix(3)) {
    if (std::min(cell.find_first_not_of(kDigits), cell.size()) != 3) return std::nullopt;
    ungrouped += cell.substr(0, 3);
  }
  if (!cell.empty() && cell[0] != decimal) return std::nullopt;
  return ParseNumber(ungrouped.append(cell), decimal);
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

bool IsLabel(std::string_view cell) {
  const size_t start = cell.find_first_not_of("+-.$");
  return IsText(cell) && !IsSpreadsheetError(cell) &&
         (start == std::string_view::npos || !absl::ascii_isdigit(cell[start]));
}

}  // namespace gpulane::client
