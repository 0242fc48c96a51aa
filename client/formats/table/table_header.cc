// Telling titles, names and units from data, by the rows at the top of a file.
#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "client/formats/table/cell.h"
#include "client/formats/table/table.h"

namespace gpulane::client {
namespace {

using Cells = std::span<const std::string_view>;
using Rows = std::span<const Record>;

bool HasNumber(const Record& row) { return std::ranges::any_of(row.cells, IsNumber); }
bool HasLabel(const Record& row) { return std::ranges::any_of(row.cells, IsLabel); }
bool IsPlainData(const Record& row) { return HasNumber(row) && !HasLabel(row); }
size_t Filled(const Record& row) { return row.cells.size() - std::ranges::count(row.cells, ""); }

// The most common number of cells, and of a tie the largest.
size_t UsualWidth(Rows rows) {
  std::map<size_t, int64_t, std::greater<>> counts;
  for (const Record& row : rows) ++counts[row.cells.size()];
  return std::ranges::max_element(counts, {}, [](auto each) { return each.second; })->first;
}

// Whether the first row is as wide as those below it, but for delimiters that end either.
bool Fits(Rows rows) {
  const size_t width = UsualWidth(rows.subspan(rows.size() > 1 ? 1 : 0));
  const auto wider = [&](const Record& row) {
    return row.cells.size() == width && row.End() > rows[0].End();
  };
  return rows[0].cells.size() == width ||
         (rows[0].End() <= width && std::ranges::none_of(rows, wider));
}

// Whether the first row is a title with few cells filled, above a row of names.
bool IsAboveNames(Rows rows) {
  return rows.size() > 2 && 2 * Filled(rows[0]) <= rows[0].cells.size() + 1 &&
         !HasNumber(rows[0]) && !HasNumber(rows[1]) && HasLabel(rows[1]) &&
         (Filled(rows[1]) > Filled(rows[0]) || HasNumber(rows[2]) || HasNumber(rows.back()));
}

// The rows from the one that holds `name`, or none. Notes above a table may hold it too, so it is
// the last such row above plain data, and otherwise the first.
Rows FromName(Rows rows, std::string_view name) {
  const auto named = [&](std::string_view cell) { return absl::EqualsIgnoreCase(cell, name); };
  Rows first;
  Rows last;
  for (size_t fullest = 0; !rows.empty(); rows = rows.subspan(1)) {
    if (!last.empty() && IsPlainData(rows[0])) return last;
    // Under a row as full as itself, one with numbers is data.
    const bool data = HasNumber(rows[0]) && Filled(rows[0]) <= fullest;
    const bool title = IsAboveNames(rows) && Filled(rows[1]) > Filled(rows[0]);
    fullest = std::max(fullest, Fits(rows) ? Filled(rows[0]) : 0);
    if (data || title || std::ranges::none_of(rows[0].cells, named)) continue;
    if (first.empty() || (Fits(rows) && (!Fits(first) || first.size() == rows.size() + 1)))
      first = rows;
    if (last.empty() || Fits(rows)) last = rows;
  }
  return first;
}

// The rows below any titles, which have words and either do not fit or stand above the names.
Rows BelowTitles(Rows rows, char delimiter, const TableOptions& options) {
  for (; rows.size() > 1 && HasLabel(rows[0]); rows = rows.subspan(1)) {
    const bool title = Fits(rows) ? options.header != false && !options.units && IsAboveNames(rows)
                                  : rows[0].cells.size() < UsualWidth(rows) ||
                                        !HasNumber(rows[0]) || delimiter == kSpaces;
    if (!title) break;
  }
  return rows;
}

// Whether the first row has names, or nothing if that is in doubt. The rows are equally wide.
std::optional<bool> HasNames(Cells first, Cells second, Cells last) {
  const auto whole = [](std::string_view cell) {
    return ParseNumber(cell, '.').value_or(Number()).whole.value_or(-1);
  };
  const auto is_year = [&](std::string_view cell) {
    return whole(cell) >= 1900 && whole(cell) < 2100;
  };
  bool label_over_numbers = false;
  bool year_over_others = false;
  std::vector<absl::int128> numbers;
  for (size_t i = 0; i < first.size(); ++i) {
    label_over_numbers |= IsLabel(first[i]) && !IsText(second[i]) && !IsText(last[i]);
    year_over_others |= is_year(first[i]) && !is_year(second[i]) && !is_year(last[i]);
    if (IsNumber(first[i])) numbers.push_back(whole(first[i]));
  }
  if (numbers.empty()) {
    return label_over_numbers ||
           (std::ranges::all_of(first, IsText) && std::ranges::any_of(first, IsLabel));
  }

  // pandas numbers its columns from 0, and people name them after years.
  const auto never = [&](auto step) {
    return std::ranges::adjacent_find(numbers, step) == numbers.end();
  };
  const bool counts = numbers.size() + (IsNumber(first[0]) ? 0 : 1) == first.size() &&
                      never([](absl::int128 a, absl::int128 b) { return a != b - 1; });
  if (counts && numbers[0] == 0 && first[0].empty()) return true;
  const auto is_decimal = [](std::string_view cell) {
    return IsNumber(cell) && absl::StrContains(cell, '.');
  };
  const bool years = std::ranges::count_if(first, is_year) == std::ssize(numbers) &&
                     (never(std::less_equal()) || never(std::greater_equal()));
  const bool suspect = counts && numbers.size() > 1 &&
                       (years || (numbers[0] == 0 && std::ranges::any_of(second, is_decimal)));
  if (label_over_numbers || suspect || (years && year_over_others && first.size() > 1))
    return std::nullopt;
  return false;
}

absl::StatusOr<bool> GuessNames(Rows rows, const Warn& warn) {
  if (rows.size() == 1) return HasLabel(rows[0]) && !HasNumber(rows[0]);
  // Units may stand between the names and the first numbers.
  const auto second = std::ranges::find_if(rows.begin() + 1, rows.end() - 1, HasNumber);
  const size_t begin = std::ranges::min(rows, {}, &Record::Begin).Begin();
  const size_t end = std::max(begin + 1, std::ranges::max(rows, {}, &Record::End).End());
  const auto cells = [&](Record row) {
    row.cells.resize(end);
    return std::vector(row.cells.begin() + std::ptrdiff_t(begin), row.cells.end());
  };
  const std::optional<bool> names = HasNames(cells(rows[0]), cells(*second), cells(rows.back()));
  if (!names) {
    return InvalidArgument("line ", rows[0].line,
                           " may be names or data; say which with --header or --no-header");
  }
  if (*names && !HasNumber(*second))
    warn(absl::StrCat("line ", rows[0].line, " is taken as names; if it is data, add --no-header"));
  return *names;
}

// How many of the rows under the names hold units: words that stand over numbers. Where a column is
// words all the way down, such a row may also be data whose numbers are missing.
size_t CountUnits(Rows rows, bool told) {
  const auto data = std::ranges::find_if(rows, HasNumber);
  const auto is_units = [&](const Record& row) {
    bool over_number = false;
    for (size_t i = 0; i < std::min(row.cells.size(), data->cells.size()); ++i) {
      if (!IsMissing(row.cells[i]) && !IsLabel(row.cells[i])) return false;
      over_number |=
          IsLabel(row.cells[i]) && !IsMissing(data->cells[i]) && !IsLabel(data->cells[i]);
    }
    return over_number;
  };
  const auto after = rows.begin() + (told ? 1 : 0);
  if (data == rows.end() || data < after || (!told && (HasLabel(*data) || data->End() < 2)))
    return after - rows.begin();
  return std::ranges::find_if_not(after, data, is_units) - rows.begin();
}

}  // namespace

absl::Status Table::TakeHeader(std::vector<Record> top, const Warn& warn) {
  // R's write.table quotes its names and row labels, and puts no cell above the labels.
  const auto quoted = [](const Record& row) { return row.text.starts_with('"'); };
  if (top[0].cells.size() + 1 == top.back().End() && std::ranges::all_of(top[0].cells, IsLabel) &&
      (top[0].cells.size() > 1 || delimiter_ == kSpaces) && std::ranges::all_of(top, quoted)) {
    top[0].cells.emplace(top[0].cells.begin());
  }
  // A number could be found in the data, so it is not looked for.
  const bool by_name = options_.column && !IsNumber(*options_.column) && options_.header != false;
  Rows rows = by_name ? FromName(top, *options_.column) : Rows();
  bool named = !rows.empty() || options_.units || options_.header == true;
  if (rows.empty()) rows = BelowTitles(top, delimiter_, options_);
  if (!named && !options_.header) {
    ASSIGN_OR_RETURN(named, GuessNames(rows, warn));
  }
  const int64_t line = rows[0].line;
  if (rows.size() == 1 && options_.units) return InvalidArgument("there is no row of units");
  if (rows.size() == 1 && named && !options_.header)
    return InvalidArgument("line ", line, " has names, but no rows follow; --header accepts that");

  const Rows data = rows.subspan(named ? 1 + CountUnits(rows.subspan(1), options_.units) : 0);
  width_ = UsualWidth(data.empty() ? rows : data);
  if (named && (!Fits(rows) || rows[0].End() > width_)) {
    return InvalidArgument("line ", line, " has ", rows[0].End(), " names over ", width_,
                           " cells; set --delimiter, or --lines ", line + 1,
                           "- and --column by number");
  }
  if (rows.data() != top.data())
    warn(absl::StrCat("the text above line ", line, " is taken as a title and skipped"));
  above_rows_ = line - 1;
  for (const Record& row : Rows(rows.begin(), data.begin())) {
    if (header_.size() > (options_.units ? 1U : 0U))
      warn(absl::StrCat("line ", row.line, " is taken as units, and not as data"));
    header_.emplace_back(row.cells.data(), row.cells.data() + row.End());
    above_rows_ = row.line;
  }
  if (named) margin_ = static_cast<int64_t>(rows[0].Begin());
  if (named) columns_ = std::max<int64_t>(1, std::ssize(names()));
  return absl::OkStatus();
}

}  // namespace gpulane::client
