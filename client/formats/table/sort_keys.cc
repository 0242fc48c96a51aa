#include "client/formats/table/sort_keys.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/formats/table/cell.h"
#include "client/formats/table/dates.h"

namespace gpulane::client {
namespace {

// A cell, and its line.
struct Example {
  std::string text;
  int64_t line = 0;
};

struct Census {
  int64_t numbers = 0;
  int64_t texts = 0;
  // Whether float64 cannot hold some integer.
  bool large = false;
  Example first_text;
  Example first_with_digits;
};

Census CensusOf(const Table& table, int64_t column) {
  Census census;
  table.ForEachRow([&](const Record& row) {
    const std::string_view cell = row.cells[column];
    if (IsMissing(cell)) return true;
    std::optional<Number> number = ParseCell(cell, '.');
    if (!number) number = ParseCell(cell, ',');
    census.large |= number && number->RoundingError() != 0;
    if (number) ++census.numbers;
    if (!number && ++census.texts == 1) census.first_text = {std::string(cell), row.line};
    if (census.first_with_digits.line == 0 && std::ranges::any_of(cell, absl::ascii_isdigit))
      census.first_with_digits = {std::string(cell), row.line};
    return true;
  });
  return census;
}

// Each row's place among the distinct keys. `parse` gives a cell's key, or nothing if it is not
// `kind`.
template <typename Key>
absl::StatusOr<std::vector<double>> Ranks(
    const Table& table, int64_t column, std::string_view kind,
    absl::FunctionRef<std::optional<Key>(std::string_view)> parse) {
  std::vector<std::pair<Key, int64_t>> keys;
  absl::Status status;
  int64_t index = -1;
  table.ForEachRow([&](const Record& row) {
    ++index;
    const std::string_view cell = row.cells[column];
    if (IsMissing(cell) || std::isnan(ParseNumber(cell, '.').value_or(Number()).value)) return true;
    if (std::optional<Key> key = parse(cell)) {
      keys.emplace_back(*std::move(key), index);
    } else {
      status =
          InvalidArgument("line ", row.line, ", column ", column + 1, ": ", Quote(cell), " is not ",
                          kind, " like those above it; write NA for a missing one");
    }
    return status.ok();
  });
  RETURN_IF_ERROR(status);
  std::ranges::sort(keys);
  std::vector ranks(table.rows(), std::numeric_limits<double>::quiet_NaN());
  double rank = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i > 0 && keys[i].first != keys[i - 1].first) ++rank;
    ranks[keys[i].second] = rank;
  }
  return ranks;
}

absl::StatusOr<std::vector<double>> RankNumbers(const Table& table, int64_t column) {
  // The float, and then what it leaves out of an integer.
  using Key = std::pair<double, absl::int128>;
  ASSIGN_OR_RETURN(const char decimal, table.DecimalMark(column, 1));
  return Ranks<Key>(table, column, "a number", [&](std::string_view cell) -> std::optional<Key> {
    const std::optional<Number> number = ParseCell(cell, decimal);
    if (!number) return std::nullopt;
    return Key{number->value, number->RoundingError()};
  });
}

absl::StatusOr<std::vector<double>> RankDates(const Table& table, int64_t column,
                                              std::vector<DateReader> readers, const Example& first,
                                              const Warn& warn) {
  const auto same = [](double a, double b) { return a == b || std::isnan(a); };
  absl::StatusOr<std::vector<double>> chosen;
  const DateReader* used = nullptr;
  for (DateReader& reader : readers) {
    auto ranks = Ranks<absl::Time>(table, column, "a date or time",
                                   [&](std::string_view cell) { return reader.Parse(cell); });
    if (used == nullptr) {
      chosen = std::move(ranks);
      if (chosen.ok()) used = &reader;
    } else if (ranks.ok() && !std::ranges::equal(*ranks, *chosen, same)) {
      return InvalidArgument("line ", first.line, " has ", Quote(first.text), ", which may be ",
                             used->name(), " or ", reader.name(),
                             ", and the order depends on that; write dates as YYYY-MM-DD");
    }
  }
  if (used != nullptr && !used->unmistakable())
    warn(absl::StrCat("column ", column + 1, " is sorted as dates of the form ", used->name()));
  return chosen;
}

absl::StatusOr<std::vector<double>> RankCells(const Table& table, int64_t column,
                                              const Census& census, const Warn& warn) {
  if (census.texts == 0) return RankNumbers(table, column);
  if (std::vector readers = DateReader::AllThatRead(census.first_text.text); !readers.empty())
    return RankDates(table, column, std::move(readers), census.first_text, warn);
  if (const auto& [text, line] = census.first_with_digits; line > 0) {
    warn(absl::StrCat("line ", line, " has ", Quote(text),
                      ", but the column is sorted as text, in which 10 comes before 9"));
  }
  return Ranks<std::string>(table, column, "text",
                            [](std::string_view cell) { return std::string(cell); });
}

}  // namespace

absl::StatusOr<Array> SortKeys(const Table& table, int64_t column, const Warn& warn) {
  const Census census = CensusOf(table, column);
  // Among mostly numbers, text is a mistake, which ToArray() names.
  if (census.texts == 0 ? !census.large : census.texts <= census.numbers)
    return table.ToArray(column, warn);
  ASSIGN_OR_RETURN(std::vector<double> ranks, RankCells(table, column, census, warn));
  return Array::Of(std::move(ranks));
}

}  // namespace gpulane::client
