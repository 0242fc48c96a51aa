// Finding the table in a text file. table_numbers.cc reads its cells.
#include "client/formats/table/table.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "base/suggestion.h"
#include "client/formats/table/cell.h"
#include "client/formats/table/text_encoding.h"

namespace gpulane::client {
namespace {

using Cells = std::span<const std::string_view>;

bool IsText(std::string_view cell) { return !IsMissing(cell) && !IsNumber(cell); }

// Text that does not even begin like a number, as a mistyped one or a date would.
bool IsLabel(std::string_view cell) {
  const size_t start = cell.find_first_not_of("+-.$");
  return IsText(cell) && !IsSpreadsheetError(cell) &&
         (start == std::string_view::npos || !absl::ascii_isdigit(cell[start]));
}

int64_t CountFilled(Cells cells) { return std::ssize(cells) - std::ranges::count(cells, ""); }

// The most common number of cells, and of a tie the largest.
int64_t UsualWidth(const Records& records) {
  std::map<size_t, int64_t, std::greater<>> counts;
  for (const Record& row : records.rows) ++counts[row.size];
  return static_cast<int64_t>(
      std::ranges::max_element(counts, {}, [](auto each) { return each.second; })->first);
}

bool IsZeroPadded(std::string_view cell) {
  return cell.size() > 1 && cell[0] == '0' && absl::ascii_isdigit(cell[1]);
}

// Whether two comma-separated columns are more likely one, of numbers such as 1,05: every row would
// read so, and the header has one cell, or some rows do, or a second cell is 0-padded.
bool LooksLikeDecimals(const Records& records) {
  bool suspect = false;
  for (const Record& row : records.rows) {
    const Cells cells = records.CellsOf(row);
    if (cells.size() > 2) return false;
    if (cells.size() == 2 && (cells[1].empty() || !ParseNumber(absl::StrJoin(cells, ","), ',') ||
                              absl::StrContains(cells[0], '.'))) {
      return false;
    }
    suspect |= cells.size() == 1 || IsZeroPadded(cells[1]);
  }
  return suspect;
}

// Whether every row reads as one number, such as 1,234.5. Three cells or more are as likely a
// colour or a list, unless one is 0-padded.
bool LooksLikeThousands(const Records& records) {
  bool suspect = false;
  for (const Record& row : records.rows) {
    const Cells cells = records.CellsOf(row);
    if (cells.size() > 1 && !ParseNumber(absl::StrJoin(cells, ","), '.')) return false;
    suspect |= cells.size() <= 2 || std::ranges::any_of(cells, IsZeroPadded);
  }
  return suspect;
}

std::optional<double> YearIn(std::string_view cell) {
  const std::optional<Number> number = ParseNumber(cell, '.');
  if (!number || !number->whole || number->value < 1900 || number->value >= 2100)
    return std::nullopt;
  return number->value;
}

// Whether the numbers of the first row are years in order, and one stands over something else.
bool LooksLikeYears(Cells first, Cells second, Cells last) {
  std::vector<double> years;
  bool over_others = false;
  for (size_t i = 0; i < first.size(); ++i) {
    if (!IsNumber(first[i])) continue;
    const std::optional<double> year = YearIn(first[i]);
    if (!year) return false;
    years.push_back(*year);
    over_others |= !YearIn(second[i]) && !YearIn(last[i]);
  }
  const auto never = [&](auto order) {
    return std::ranges::adjacent_find(years, order) == years.end();
  };
  return first.size() > 1 && over_others &&
         (never(std::less_equal()) || never(std::greater_equal()));
}

// The first of `cells`, if they count up by one as numbered columns and years do.
std::optional<double> StartOfCount(Cells cells) {
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::optional<Number> number = ParseNumber(cells[i], '.');
    if (!number || !number->whole) return std::nullopt;
    const double start = number->value - static_cast<double>(i);
    if (start != ParseNumber(cells[0], '.').value_or(Number()).value) return std::nullopt;
    if (i + 1 == cells.size()) return start;
  }
  return std::nullopt;
}

// Whether the first row has names, or nothing if that is in doubt. Columns before `margin` are
// empty.
std::optional<bool> HasHeader(const Table& table, int64_t margin) {
  if (table.rows() < 2) return false;
  const Cells first = table.Row(0).subspan(margin);
  const Cells second = table.Row(1).subspan(margin);
  const Cells last = table.Row(table.rows() - 1).subspan(margin);
  bool label_over_numbers = false;
  for (size_t i = 0; i < first.size(); ++i) {
    label_over_numbers |= IsLabel(first[i]) && !IsText(second[i]) && !IsText(last[i]);
  }
  if (std::ranges::none_of(first, IsNumber)) {
    return label_over_numbers ||
           (std::ranges::all_of(first, IsText) && std::ranges::any_of(first, IsLabel));
  }

  // pandas numbers its columns from 0, and people name them after years.
  const Cells numbered = first.subspan(IsNumber(first[0]) ? 0 : 1);
  const std::optional<double> start = StartOfCount(numbered);
  if (start == 0 && first[0].empty()) return true;
  const auto is_decimal = [](std::string_view cell) {
    return IsNumber(cell) && absl::StrContains(cell, '.');
  };
  const bool suspect =
      numbered.size() > 1 &&
      ((start == 0 && std::ranges::any_of(second, is_decimal)) || (start > 1900 && start < 2100));
  if (label_over_numbers || suspect || LooksLikeYears(first, second, last)) return std::nullopt;
  return false;
}

// Empties the other lines, so that those kept have their numbers still.
void KeepLines(std::string& text, int64_t first, int64_t last) {
  int64_t line = 1;
  size_t kept = 0;
  for (const char byte : text) {
    if (line > last) break;
    if (line >= first || byte == '\n') text[kept++] = byte;
    if (byte == '\n') ++line;
  }
  text.resize(kept);
}

}  // namespace

absl::StatusOr<Table> Table::Parse(std::string_view bytes, const TableOptions& options,
                                   const Warn& warn) {
  Table table;
  ASSIGN_OR_RETURN(std::string decoded, DecodeText(bytes));
  table.text_ = std::make_shared<std::string>(std::move(decoded));
  std::string& text = *table.text_;
  std::optional<char> delimiter = options.delimiter;
  // Excel reads and writes this first line.
  if (text.starts_with("sep=") && text.size() > 5 && text[5] == '\n') {
    delimiter = delimiter.value_or(text[4]);
    text.replace(0, 5, 5, ' ');
  }
  KeepLines(text, options.first_line, options.last_line);
  table.delimiter_ = delimiter ? *delimiter : GuessDelimiter(text, options.decimal == ',');
  table.decimal_ = options.decimal;
  ASSIGN_OR_RETURN(table.records_, SplitRecords(text, table.delimiter_));

  const std::optional<int64_t> emptied = table.DropEmptyRows();
  if (table.rows() == 0) return InvalidArgument("the file has no numbers");
  if (!delimiter && table.delimiter_ == ',' &&
      (LooksLikeThousands(table.records_) ||
       (!options.decimal && LooksLikeDecimals(table.records_)))) {
    return InvalidArgument(
        "its commas may separate columns or be part of numbers; say which with --delimiter , or "
        "--decimal , or, for thousands, --delimiter none --decimal .");
  }
  table.columns_ = UsualWidth(table.records_);
  table.PadShortHeader();
  RETURN_IF_ERROR(table.DropTitles(options, warn));
  table.WarnOfRowLikeComments(warn);
  table.DropEmptyColumns();
  table.WarnOfOddRows(emptied, warn);
  RETURN_IF_ERROR(table.TakeHeader(options.units ? true : options.header));
  RETURN_IF_ERROR(table.TakeUnits(options.units, warn));
  return table;
}

std::optional<int64_t> Table::DropEmptyRows() {
  const auto empty = [&](const Record& row) {
    return row.size > 1 && CountFilled(records_.CellsOf(row)) == 0;
  };
  const auto numeric = [&](const Record& row) {
    return std::ranges::any_of(records_.CellsOf(row), IsNumber);
  };
  std::vector<Record>& all = records_.rows;
  while (!all.empty() && empty(all.back())) all.pop_back();
  const auto among_data = std::find_if(std::ranges::find_if(all, numeric), all.end(), empty);
  const auto line = among_data == all.end() ? std::nullopt : std::optional(among_data->line);
  std::erase_if(all, empty);
  return line;
}

void Table::WarnOfOddRows(std::optional<int64_t> emptied, const Warn& warn) const {
  const std::vector<Record>& all = records_.rows;
  // In a single column, a blank line too might have been meant as a missing value.
  const auto gap = std::ranges::adjacent_find(
      all, [](const Record& a, const Record& b) { return b.line > a.line + 1; });
  if (columns_ == 1 && gap != all.end()) emptied = gap->line + 1;
  if (emptied) {
    warn(absl::StrCat("line ", *emptied,
                      " has no value and is skipped, as are any like it; write NA to keep a gap"));
  }
  const auto hashed = std::find_if(all.begin() + 1, all.end(), [&](const Record& row) {
    return records_.cells[row.first].starts_with('#') && IsText(records_.cells[row.first]);
  });
  if (hashed != all.end()) {
    warn(absl::StrCat("line ", hashed->line,
                      " is read as data; a comment needs a space after its #"));
  }
  if (rows() > 1 && absl::StartsWithIgnoreCase(Row(rows() - 1)[0], "total")) {
    warn(absl::StrCat("line ", all.back().line, " looks like a total, and is read as data"));
  }
}

void Table::WarnOfRowLikeComments(const Warn& warn) const {
  if (delimiter_ == kSpaces || columns_ == 1) return;
  for (const auto& [line, text] : records_.comments) {
    if (std::ranges::count(text, delimiter_) + 1 != columns_) continue;
    return warn(absl::StrCat(
        "line ", line, " is skipped as a comment; if it is a row, put its first cell in quotes"));
  }
}

// R's write.table quotes its names and row labels, and puts no cell above the labels.
void Table::PadShortHeader() {
  Record& header = records_.rows.front();
  if (std::cmp_not_equal(header.size + 1, columns_) || (columns_ == 2 && delimiter_ != kSpaces) ||
      !std::ranges::all_of(records_.rows, &Record::starts_quoted) ||
      !std::ranges::all_of(Row(0), IsLabel)) {
    return;
  }
  const std::vector<std::string_view> names(Row(0).begin(), Row(0).end());
  header.first = records_.cells.size();
  ++header.size;
  records_.cells.emplace_back();
  records_.cells.insert(records_.cells.end(), names.begin(), names.end());
}

absl::Status Table::DropTitles(const TableOptions& options, const Warn& warn) {
  // A title has words, and either has another width than the table or has a header below it.
  int64_t titles = 0;
  for (; titles + 1 < rows() && std::ranges::any_of(Row(titles), IsLabel); ++titles) {
    const Cells next = Row(titles + 1);
    const bool above_header = options.header != false && !options.units && titles + 2 < rows() &&
                              2 * CountFilled(Row(titles)) <= columns_ + 1 &&
                              std::ranges::none_of(Row(titles), IsNumber) &&
                              std::ranges::none_of(next, IsNumber) &&
                              std::ranges::any_of(next, IsLabel);
    const bool narrower_or_words = std::ssize(Row(titles)) < columns_ ||
                                   std::ranges::none_of(Row(titles), IsNumber) ||
                                   delimiter_ == kSpaces;
    if (!above_header && !(std::ssize(Row(titles)) != columns_ && narrower_or_words)) break;
  }
  if (titles > 0) {
    warn(absl::StrCat("the text above line ", records_.rows[titles].line,
                      " is taken as a title and skipped"));
    records_.rows.erase(records_.rows.begin(), records_.rows.begin() + titles);
  }
  for (const Record& row : records_.rows) {
    if (std::cmp_equal(row.size, columns_)) continue;
    return InvalidArgument("line ", row.line, " has ", row.size, row.size == 1 ? " cell" : " cells",
                           " where most have ", columns_,
                           "; if the file is right, set --delimiter or --decimal, or pick the "
                           "table's lines with --lines");
  }
  return absl::OkStatus();
}

void Table::DropEmptyColumns() {
  const auto empty = [&](int64_t column) {
    return columns_ > 1 && std::ranges::all_of(records_.rows, [&](const Record& row) {
             return records_.CellsOf(row)[column].empty();
           });
  };
  while (empty(columns_ - 1)) --columns_;
  while (empty(margin_) && margin_ + 1 < columns_) ++margin_;
  for (Record& row : records_.rows) row.size = columns_;
}

absl::Status Table::TakeHeader(std::optional<bool> told) {
  const std::optional<bool> header = told ? told : HasHeader(*this, margin_);
  if (!header) {
    return InvalidArgument("line ", records_.rows[0].line,
                           " may be names or data; say which with --header or --no-header");
  }
  if (!*header) return absl::OkStatus();
  names_.assign(Row(0).begin(), Row(0).end());
  records_.rows.erase(records_.rows.begin());
  // pandas and R write their row labels first, under no name.
  row_labels_ = margin_ + 1 < columns_ && names_[margin_].empty();
  margin_ += row_labels_ ? 1 : 0;
  return absl::OkStatus();
}

absl::Status Table::TakeUnits(bool told, const Warn& warn) {
  if (told && rows() == 0) return InvalidArgument("there is no row of units under the names");
  if (!told) {
    // Where a column is text all the way down, this might be a row whose numbers are missing.
    if (names_.empty() || rows() < 2 || columns_ - margin_ < 2) return absl::OkStatus();
    const Cells cells = Row(0).subspan(margin_);
    const auto is_unit = [](std::string_view cell) { return cell.empty() || IsLabel(cell); };
    if (!std::ranges::all_of(cells, is_unit) || CountFilled(cells) == 0 ||
        !std::ranges::all_of(Row(1).subspan(margin_), IsNumber)) {
      return absl::OkStatus();
    }
    warn(absl::StrCat("line ", records_.rows[0].line, " is taken as units, and not as data"));
  }
  units_.assign(Row(0).begin(), Row(0).end());
  records_.rows.erase(records_.rows.begin());
  return absl::OkStatus();
}

void Table::Reorder(std::span<const int64_t> order) {
  std::vector<Record> reordered(order.size());
  std::ranges::transform(order, reordered.begin(),
                         [&](int64_t row) { return records_.rows.at(row); });
  records_.rows = std::move(reordered);
}

absl::StatusOr<int64_t> FindColumn(std::string_view wanted, std::span<const std::string> names,
                                   int64_t columns) {
  // Letter case counts only where it tells names apart.
  const bool exact = std::ranges::count(names, wanted) > 0;
  const auto named = [&](const std::string& name) {
    return exact ? name == wanted : absl::EqualsIgnoreCase(name, wanted);
  };
  const auto matches = std::ranges::count_if(names, named);
  if (matches == 1) return std::ranges::find_if(names, named) - names.begin();
  if (matches > 1)
    return InvalidArgument("several columns are named ", Quote(wanted), "; give a number, from 1");
  int64_t number = 0;
  if (absl::SimpleAtoi(wanted, &number) && number >= 1 && number <= columns) return number - 1;
  const auto quoted = [](std::string* out, const std::string& name) { out->append(Quote(name)); };
  return InvalidArgument(
      "there is no column ", Quote(wanted), "; give a number from 1 to ", columns,
      names.empty() ? "" : " or one of ",
      absl::StrJoin(names.first(std::min<size_t>(names.size(), 20)), ", ", quoted),
      DidYouMean(wanted, names));
}

}  // namespace gpulane::client
