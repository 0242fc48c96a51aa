// Finding the rows of a text file. table_header.cc finds their names, table_numbers.cc their
// values.
#include "client/formats/table/table.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "client/formats/table/cell.h"
#include "client/formats/table/text_encoding.h"

namespace gpulane::client {
namespace {

// Where the line `count` lines down begins.
size_t OffsetOfLine(std::string_view text, int64_t count) {
  if (count >= std::ssize(text)) return text.size();
  size_t at = 0;
  for (; count > 0 && at < text.size(); --count)
    at = std::min(text.find('\n', at), text.size() - 1) + 1;
  return at;
}

// Refuses a guessed comma or space that may as well be part of numbers, such as 1,05 or 1 500.
absl::Status CheckDelimiter(std::span<const Record> top, char delimiter, bool decimal_told,
                            const Warn& warn) {
  const auto data = std::ranges::find_if(top.begin(), top.end() - 1, [](const Record& row) {
    return std::ranges::none_of(row.cells, IsLabel);
  });
  bool thousands = true, decimals = delimiter == ',' && !decimal_told;
  // Three cells are as likely a colour or a list, and 1,5 two columns, unless something is odd.
  bool pair = false, odd = false, spaced = false;
  for (const Record& row : top) {
    odd |= row.cells.size() == 1;
    if (row.cells.size() == 1 || row.line < data->line) continue;
    const std::string_view text = absl::StripAsciiWhitespace(row.text);
    thousands &= delimiter == ',' ? ParseCell(text, '.').has_value() : IsNumber(text);
    decimals &= ParseNumber(text, ',') && !text.ends_with(',');
    pair |= row.cells.size() == 2;
    for (const std::string_view cell : row.cells) {
      odd |= cell.size() > 1 && cell[0] == '0' && absl::ascii_isdigit(cell[1]);
      spaced |= delimiter == ',' && !absl::StrContains(text, '"') && !ParseNumber(cell, '.') &&
                IsNumber(cell);
    }
  }
  if (!spaced && !(thousands && (odd || pair)) && !(decimals && odd)) return absl::OkStatus();
  const std::string doubt =
      delimiter == ','
          ? "its commas may separate columns or be part of numbers; say which with --delimiter , "
            "or --decimal , or, for thousands, --delimiter none --decimal ."
          : "its spaces may separate columns or group thousands; say which with --delimiter "
            "space or --delimiter none";
  if (data == top.begin() || data[-1].cells.size() != std::max<size_t>(data->cells.size(), 2))
    return InvalidArgument(doubt);
  // There is a name for each column, but two words may also be one name.
  if (delimiter == kSpaces) warn("it is read as columns, but " + doubt);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Table> Table::Parse(InputFile file, const TableOptions& options, const Warn& warn) {
  Table table;
  table.options_ = options;
  ASSIGN_OR_RETURN(table.file_, DecodeText(std::move(file), options.encoding));
  std::string_view text = table.file_.view();
  int64_t first = options.first_line;
  // Excel reads and writes this first line.
  if (text.starts_with("sep=") && text.size() > 5 && text[5] == '\n') {
    table.options_.delimiter = options.delimiter.value_or(text[4]);
    first = std::max<int64_t>(first, 2);
  }
  text = text.substr(0, OffsetOfLine(text, options.last_line));
  table.lines_ = {text.substr(OffsetOfLine(text, first - 1)), first};
  table.delimiter_ =
      table.options_.delimiter.value_or(GuessDelimiter(table.lines_.text, options.decimal == ','));
  if (!table.options_.delimiter && options.column) table.FollowName(*options.column);
  RETURN_IF_ERROR(table.ReadTop(warn));
  RETURN_IF_ERROR(table.Survey(warn));
  table.SettleMargin();
  return table;
}

// If the guessed delimiter does not find the name that is asked for, takes one that does.
void Table::FollowName(const std::string& name) {
  for (const char delimiter : {delimiter_, '\t', ';', '|', ',', kSpaces}) {
    Table trial = *this;
    trial.delimiter_ = delimiter;
    if (!trial.ReadTop([](const std::string&) {}).ok() || trial.header_.empty()) continue;
    if (std::ranges::count(trial.names(), name) == 0) continue;
    if (trial.names().size() > 1) delimiter_ = delimiter;
    return;
  }
}

absl::Status Table::ReadTop(const Warn& warn) {
  std::vector<Record> top;
  bool only_comments = true;
  RETURN_IF_ERROR(ForEachRecord(lines_, delimiter_, [&](Record row) {
    // numpy.savetxt writes its names as a comment.
    only_comments &= !row.IsRow();
    if (row.cells.empty() && only_comments && options_.column && !IsNumber(*options_.column)) {
      row.cells = absl::StrSplit(row.text.substr(row.text.find('#') + 1), delimiter_,
                                 absl::SkipWhitespace());
      for (std::string_view& cell : row.cells) cell = absl::StripAsciiWhitespace(cell);
      if (std::ranges::count(row.cells, *options_.column) == 0) return true;
    }
    if (row.IsRow()) top.push_back(row);
    return !IsSample(top.size(), row.text.data() - lines_.text.data());
  }));
  if (top.empty()) return InvalidArgument("the file has no numbers");
  if (!options_.delimiter && (delimiter_ == ',' || delimiter_ == kSpaces))
    RETURN_IF_ERROR(CheckDelimiter(top, delimiter_, options_.decimal.has_value(), warn));
  return TakeHeader(std::move(top), warn);
}

void Table::SettleMargin() {
  for (std::vector<std::string>& row : header_) row.resize(std::max<size_t>(columns_, row.size()));
  if (header_.empty()) header_.emplace_back();
  // pandas and R write their row labels first, under no name.
  row_labels_ = !names().empty() && margin_ + 1 < columns_ && names()[margin_].empty();
  margin_ = std::min(margin_ + (row_labels_ ? 1 : 0), columns_ - 1);
}

// Counts the rows and the columns in use, and warns of the first line of each odd kind.
absl::Status Table::Survey(const Warn& warn) {
  std::map<std::string_view, int64_t> odd;
  absl::Status status;
  int64_t previous = above_rows_, emptied = 0;
  bool total = false;
  RETURN_IF_ERROR(ForEachRecord(lines_, delimiter_, [&](const Record& row) {
    const size_t size = row.cells.size();
    const bool names = row.line == above_rows_ && !header_.empty();
    if (size == 0 && !names && delimiter_ != kSpaces && width_ > 1 &&
        std::cmp_equal(std::ranges::count(row.text, delimiter_) + 1, width_)) {
      odd.emplace("is skipped as a comment; if it is a row, quote its first cell", row.line);
    }
    if (size > 0 && !row.IsRow() && rows_ > 0 && emptied == 0) emptied = row.line;
    if (row.line <= above_rows_ || !row.IsRow()) return true;
    if (size != width_) {
      status = InvalidArgument("line ", row.line, " has ", size, size == 1 ? " cell" : " cells",
                               " where most have ", width_,
                               "; set --delimiter or --decimal, or pick the table with --lines");
    }
    // In a single column, a blank line too might have been meant as a missing value.
    if (width_ == 1 && row.line > previous + 1) emptied = previous + 1;
    if (emptied > 0)
      odd.emplace("has no value and is skipped, as are any like it; NA keeps a gap", emptied);
    if (row.cells[0].starts_with('#') && IsText(row.cells[0]))
      odd.emplace("is read as data; a comment needs a space after its #", row.line);
    total = ++rows_ > 1 && size > 1 && absl::StartsWithIgnoreCase(row.cells[row.Begin()], "total");
    previous = row.line;
    margin_ = std::min(margin_, static_cast<int64_t>(row.Begin()));
    columns_ = std::max(columns_, static_cast<int64_t>(row.End()));
    return status.ok();
  }));
  if (total) odd.emplace("looks like a total, and is read as data", previous);
  for (const auto& [what, line] : odd) warn(absl::StrCat("line ", line, " ", what));
  return status;
}

void Table::ForEachRow(RecordVisitor visit) const {
  bool more = true;
  for (const Lines& lines : reordered_ ? std::span(*reordered_) : std::span(&lines_, 1)) {
    // Survey() has split all of it without an error.
    CHECK_OK(ForEachRecord(lines, delimiter_, [&](const Record& row) {
      return more = row.line <= above_rows_ || !row.IsRow() || visit(row);
    }));
    if (!more) return;
  }
}

void Table::Reorder(std::span<const int64_t> order) {
  std::vector<Lines> rows;
  rows.reserve(rows_);
  ForEachRow([&](const Lines& row) { return rows.push_back(row), true; });
  reordered_.emplace(rows_ = std::ssize(order));
  std::ranges::transform(order, reordered_->begin(), [&](int64_t row) { return rows.at(row); });
}

}  // namespace gpulane::client
