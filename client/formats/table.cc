// Finding the table in a text file. table_numbers.cc reads its cells.
#include "client/formats/table.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/formats/cell.h"
#include "client/formats/text_encoding.h"

namespace gpulane::client {
namespace {

using Cells = std::span<const std::string_view>;

bool IsText(std::string_view cell) { return !IsMissing(cell) && !IsNumber(cell); }

// Text that does not even begin like a number, as a mistyped one or a date would.
bool IsLabel(std::string_view cell) {
  const size_t start = cell.find_first_not_of("+-.$");
  return IsText(cell) && (start == std::string_view::npos || !absl::ascii_isdigit(cell[start]));
}

int64_t CountFilled(Cells cells) { return std::ssize(cells) - std::ranges::count(cells, ""); }

// The most common number of cells, and of a tie the largest.
int64_t UsualWidth(const Records& records) {
  std::map<size_t, int64_t, std::greater<>> counts;
  for (const Record& row : records.rows) ++counts[row.size];
  return static_cast<int64_t>(
      std::ranges::max_element(counts, {}, [](auto each) { return each.second; })->first);
}

// Whether two comma-separated columns are more likely one, of numbers such as 1,05 or 1,234: every
// row would read so, and the header has one cell, or some rows do, or a second cell is 0-padded.
bool LooksLikeOneColumn(const Records& records) {
  bool suspect = false;
  for (const Record& row : records.rows) {
    const Cells cells = records.CellsOf(row);
    if (cells.size() > 2) return false;
    if (cells.size() == 2 && (cells[1].empty() || !ParseNumber(absl::StrJoin(cells, ","), ',') ||
                              absl::StrContains(cells[0], '.'))) {
      return false;
    }
    suspect |= cells.size() == 1 || (cells[1].size() > 1 && cells[1][0] == '0');
  }
  return suspect;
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
    text[0] = '#';
  }
  table.delimiter_ = delimiter ? *delimiter : GuessDelimiter(text, options.decimal == ',');
  table.decimal_ = options.decimal;
  ASSIGN_OR_RETURN(table.records_, SplitRecords(text, table.delimiter_));

  table.DropEmptyRows(warn);
  if (table.rows() == 0) return InvalidArgument("the file has no numbers");
  if (!delimiter && !options.decimal && table.delimiter_ == ',' &&
      LooksLikeOneColumn(table.records_)) {
    return InvalidArgument(
        "its commas may separate columns or be part of numbers; say which with --delimiter , or "
        "--decimal ,");
  }
  RETURN_IF_ERROR(table.DropTitles(options, warn));
  table.DropEmptyColumns();
  table.TakeHeader(options.header, warn);
  if (table.rows() > 1 && absl::StartsWithIgnoreCase(table.Row(table.rows() - 1)[0], "total")) {
    warn(absl::StrCat("line ", table.records_.rows.back().line,
                      " looks like a total, and is read as data"));
  }
  return table;
}

void Table::DropEmptyRows(const Warn& warn) {
  std::erase_if(records_.rows, [&](const Record& row) {
    return row.size > 1 && CountFilled(records_.CellsOf(row)) == 0;
  });
  // In a single column, a blank line might have been meant as a missing value.
  const auto gap = std::ranges::adjacent_find(records_.rows, [&](const Record& a, const Record& b) {
    return a.size == 1 && b.size == 1 && b.line > a.line + 1 && IsNumber(records_.cells[a.first]);
  });
  if (gap != records_.rows.end()) {
    warn(absl::StrCat("line ", gap->line + 1,
                      " has no value and is skipped, as are any like it; write NA to keep a gap"));
  }
}

absl::Status Table::DropTitles(const TableOptions& options, const Warn& warn) {
  columns_ = UsualWidth(records_);
  // A title has words, and either has another width than the table or has a header below it.
  int64_t titles = 0;
  for (; titles + 1 < rows() && std::ranges::any_of(Row(titles), IsLabel); ++titles) {
    const Cells next = Row(titles + 1);
    const bool above_header = options.header != false && titles + 2 < rows() &&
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
                           "; if the file is right, set --delimiter or --decimal");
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
  for (; empty(0); --columns_) {
    for (Record& row : records_.rows) {
      ++row.first;
      --row.size;
    }
  }
  for (Record& row : records_.rows) row.size = columns_;
}

void Table::TakeHeader(std::optional<bool> told, const Warn& warn) {
  // A header has a label above a column of numbers, or is all text above a row that is not.
  const Cells first = Row(0);
  bool found =
      rows() > 1 && std::ranges::none_of(first, IsNumber) && std::ranges::any_of(first, IsLabel);
  for (int64_t column = 0; column < columns_ && rows() > 1 && !found; ++column) {
    found = IsLabel(first[column]) && IsNumber(Row(1)[column]) && !IsText(Row(rows() - 1)[column]);
  }
  if (!told.value_or(found)) return;
  if (!told && std::ranges::any_of(first, IsNumber)) {
    warn(absl::StrCat(
        "line ", records_.rows[0].line,
        " is taken as the header, though it has numbers; --no-header reads it as data"));
  }
  names_.assign(first.begin(), first.end());
  records_.rows.erase(records_.rows.begin());
}

void Table::Reorder(std::span<const int64_t> order) {
  std::vector<Record> reordered(order.size());
  std::ranges::transform(order, reordered.begin(),
                         [&](int64_t row) { return records_.rows.at(row); });
  records_.rows = std::move(reordered);
}

absl::StatusOr<int64_t> FindColumn(std::string_view wanted, std::span<const std::string> names,
                                   int64_t columns) {
  const auto matches = std::ranges::count(names, wanted);
  if (matches == 1) return std::ranges::find(names, wanted) - names.begin();
  if (matches > 1)
    return InvalidArgument("several columns are named ", Quote(wanted), "; give a number, from 1");
  int64_t number = 0;
  if (absl::SimpleAtoi(wanted, &number) && number >= 1 && number <= columns) return number - 1;
  const auto quoted = [](std::string* out, const std::string& name) { out->append(Quote(name)); };
  return InvalidArgument(
      "there is no column ", Quote(wanted), "; give a number from 1 to ", columns,
      names.empty() ? "" : " or one of ",
      absl::StrJoin(names.first(std::min<size_t>(names.size(), 20)), ", ", quoted));
}

}  // namespace gpulane::client
