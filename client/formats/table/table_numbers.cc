// Reading a table's cells as numbers.
#include <algorithm>
#include <limits>
#include <numeric>

#include "absl/strings/match.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/formats/table/cell.h"
#include "client/formats/table/table.h"

namespace gpulane::client {

// A cell such as 1,234 reads both ways, so it goes by the wanted cells that read only one way.
// Failing that, other columns count, but only to confirm what the delimiter suggests.
absl::StatusOr<char> Table::DecimalMark(std::span<const int64_t> wanted) const {
  if (decimal_) return *decimal_;
  if (delimiter_ != ';' && !absl::StrContains(*text_, delimiter_ == ',' ? '"' : ',')) return '.';

  const auto settles = [&](std::string_view cell, char mark) {
    if (cell.find_first_of(".,") == std::string_view::npos || !ParseNumber(cell, mark))
      return false;
    // Between commas, nobody groups thousands with points.
    if (mark == '.' && delimiter_ == ',' && !absl::StrContains(cell, ',')) return true;
    return !ParseNumber(cell, mark == '.' ? ',' : '.');
  };
  const auto has_comma = [&](std::pair<int64_t, int64_t> at) {
    return absl::StrContains(Row(at.first)[at.second], ',');
  };
  // The row and column of the first cell that reads both ways.
  std::optional<std::pair<int64_t, int64_t>> doubtful;
  bool commas = false;
  for (int64_t row = 0; row < rows(); ++row) {
    for (const int64_t column : wanted) {
      const std::string_view cell = Row(row)[column];
      if (settles(cell, '.')) return '.';
      commas = commas || settles(cell, ',');
      const bool marked = cell.find_first_of(".,") != std::string_view::npos;
      // One with a comma is the more doubtful.
      if (marked && IsNumber(cell) &&
          (!doubtful || (!has_comma(*doubtful) && has_comma({row, column}))))
        doubtful = {row, column};
    }
  }
  if (commas) return ',';
  if (!doubtful) return '.';
  const auto settled_elsewhere = [&](char mark) {
    return std::ranges::any_of(records_.rows, [&](const Record& row) {
      return std::ranges::any_of(records_.CellsOf(row),
                                 [&](std::string_view cell) { return settles(cell, mark); });
    });
  };
  const char usual = delimiter_ == ';' ? ',' : '.';
  if (settled_elsewhere(usual)) return usual;

  const auto [row, column] = *doubtful;
  // Between semicolons, 126.329 above 987 may well be a count.
  const auto has_integer = [&](const Record& each) {
    const std::string_view cell = records_.CellsOf(each)[column];
    return cell.size() <= 3 && ParseNumber(cell, '.').value_or(Number()).whole.has_value();
  };
  const bool point_may_group =
      delimiter_ == ';' ? !settled_elsewhere('.') && std::ranges::any_of(records_.rows, has_integer)
                        : settled_elsewhere(',');
  if (!has_comma(*doubtful) && !point_may_group) return '.';
  return InvalidArgument("line ", records_.rows[row].line, " has ", Quote(Row(row)[column]),
                         ", whose ", has_comma(*doubtful) ? "comma" : "point",
                         " may be a decimal mark or group thousands; say which with "
                         "--decimal , or --decimal .");
}

absl::Status Table::NotANumber(int64_t row, int64_t column) const {
  const std::string_view cell = Row(row)[column];
  const bool words = std::ranges::none_of(Row(row), IsNumber) && rows() > 1;
  const auto numbers_below = [&] { return IsNumber(Row(1)[column]); };
  const auto numbers_above = [&] { return IsNumber(Row(row - 1)[column]); };
  const bool among_numbers = std::ranges::any_of(
      records_.rows, [&](const Record& each) { return IsNumber(records_.CellsOf(each)[column]); });
  const char* advice =
      IsNumber(cell) ? "the file mixes decimal points and commas"
      : words && row == 0 && !names_.empty() && numbers_below()
          ? "if that row has units, add --units, or else write NA for a missing one"
      : words && row + 1 == rows() && numbers_above()
          ? "if that is a footer, leave it out with --lines, or else write NA for a missing one"
      : columns_ > 1 && !among_numbers ? "--column picks a column of numbers"
                                       : "write NA for a missing one";
  return InvalidArgument("line ", records_.rows[row].line, ", column ", column + 1, ": ",
                         Quote(cell), " is not a number; ", advice);
}

absl::StatusOr<Array> Table::ToArray(std::optional<int64_t> column, const Warn& warn) const {
  std::vector<int64_t> wanted(column ? 1 : columns_ - margin_);
  if (!column && row_labels_) warn("the first column has no name, so it is left out as row labels");
  std::iota(wanted.begin(), wanted.end(), column.value_or(margin_));
  ASSIGN_OR_RETURN(const char decimal, DecimalMark(wanted));

  std::vector<double> reals;
  std::vector<int64_t> integers;
  int64_t missing = 0;
  bool rounded = false;
  for (int64_t row = 0; row < rows(); ++row) {
    for (const int64_t each : wanted) {
      const std::optional<Number> number = ParseNumber(Row(row)[each], decimal);
      if (!number && !IsMissing(Row(row)[each])) return NotANumber(row, each);
      missing += number ? 0 : 1;
      reals.push_back(number ? number->value : std::numeric_limits<double>::quiet_NaN());
      if (!number || !number->whole) continue;
      const absl::int128 whole = *number->whole;
      if (static_cast<int64_t>(whole) == whole) integers.push_back(static_cast<int64_t>(whole));
      rounded |= std::abs(number->value) >= 0x1p126 || absl::int128(number->value) != whole;
    }
  }

  const bool all_integers = integers.size() == reals.size();
  if (missing > 0)
    warn(absl::StrCat(missing, missing == 1 ? " empty or NA cell is" : " empty or NA cells are",
                      " read as NaN"));
  if (rounded && !all_integers)
    warn("the table is read as float64, which rounds its largest integers");
  const Array flat = all_integers ? Array::Of(std::move(integers)) : Array::Of(std::move(reals));
  return column ? flat : flat.Reshaped({rows(), columns_ - margin_});
}

}  // namespace gpulane::client
