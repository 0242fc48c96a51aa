#include "client/formats/table/records.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/formats/table/cell.h"

namespace gpulane::client {
namespace {

// A # also starts cells, such as #ff0000 and #N/A. So without a space after it, a line that has the
// delimiter is no comment.
bool IsComment(std::string_view text, char delimiter) {
  if (!text.starts_with('#')) return false;
  const std::string_view line = text.substr(0, text.find('\n'));
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  if (IsMissing(word) || IsSpreadsheetError(word)) return false;
  return line.starts_with("# ") || delimiter == kSpaces || line.find(delimiter) == line.npos;
}

std::string_view Trim(std::string_view cell) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  do {
    cell = absl::StripAsciiWhitespace(cell);
  } while (absl::ConsumePrefix(&cell, kNoBreakSpace) || absl::ConsumeSuffix(&cell, kNoBreakSpace));
  return cell;
}

// As when the wrong delimiter has cut 1 "a, b" in two.
bool EndsInQuotes(std::string_view cell) {
  return absl::StrContains(cell, " \"") && std::ranges::count(cell, '"') % 2 == 1;
}

class Splitter {
 public:
  Splitter(Lines lines, char delimiter)
      : rest_(lines.text), line_(lines.line), delimiter_(delimiter) {}

  absl::Status Split(RecordVisitor visit) {
    for (; !rest_.empty(); ++line_, absl::ConsumePrefix(&rest_, "\n")) {
      const auto* begin = rest_.begin();
      SkipPadding();
      if (Peek() == '\n') continue;
      record_.line = line_;
      record_.cells.clear();
      record_.unescaped.clear();
      const bool comment = IsComment(rest_, delimiter_);
      if (comment) rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      if (!comment) RETURN_IF_ERROR(ReadCells());
      record_.text = {begin, rest_.begin()};
      if (!visit(record_)) break;
    }
    return absl::OkStatus();
  }

 private:
  char Peek() const { return rest_.empty() ? '\n' : rest_[0]; }

  bool AtCellEnd() const {
    return Peek() == '\n' || Peek() == delimiter_ || (delimiter_ == kSpaces && Peek() == '\t');
  }

  void SkipPadding() {
    while (Peek() == ' ' || (Peek() == '\t' && delimiter_ != '\t')) rest_.remove_prefix(1);
  }

  absl::Status ReadCells() {
    while (true) {
      if (const auto* begin = rest_.begin(); Peek() == '"') {
        RETURN_IF_ERROR(ReadQuoted());
      } else {
        while (!AtCellEnd()) rest_.remove_prefix(1);
        record_.cells.push_back(Trim({begin, rest_.begin()}));
      }
      if (delimiter_ == kSpaces) SkipPadding();
      if (Peek() == '\n') return absl::OkStatus();
      if (delimiter_ != kSpaces) rest_.remove_prefix(1);
      SkipPadding();
    }
  }

  absl::Status ReadQuoted() {
    size_t end = rest_.find('"', 1);
    while (end != rest_.npos && rest_.substr(end, 2) == "\"\"") end = rest_.find('"', end + 2);
    if (end == rest_.npos)
      return InvalidArgument("line ", line_, " opens a quote that never closes");
    std::string_view cell = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    line_ += std::ranges::count(cell, '\n');
    if (absl::StrContains(cell, '"')) {
      cell = *record_.unescaped.emplace_back(
          std::make_shared<std::string>(absl::StrReplaceAll(cell, {{"\"\"", "\""}})));
    }
    record_.cells.push_back(Trim(cell) == cell || IsText(Trim(cell)) ? cell : Trim(cell));
    if (delimiter_ != kSpaces) SkipPadding();
    if (AtCellEnd()) return absl::OkStatus();
    return InvalidArgument("line ", line_, " has text after a closing quote");
  }

  std::string_view rest_;
  int64_t line_;
  const char delimiter_;
  Record record_;
};

}  // namespace

size_t Record::Begin() const {
  return std::ranges::find_if_not(cells, &std::string_view::empty) - cells.begin();
}

size_t Record::End() const {
  return cells.rend() -
         std::ranges::find_if_not(cells.rbegin(), cells.rend(), &std::string_view::empty);
}

char GuessDelimiter(std::string_view text, bool comma_is_decimal) {
  char best = kNoDelimiter;
  std::tuple best_merits{-1, false, false, false};
  for (const char candidate : {'\t', ';', '|', ',', kSpaces}) {
    // How many rows there are, and have several cells, only numbers in those, and any number.
    int rows = 0, split = 0, numeric = 0, numbered = 0;
    std::set<size_t> widths, filled;
    bool last_split = false;
    const auto is_word = [](std::string_view cell) { return cell.ends_with(',') || IsText(cell); };
    const absl::Status status = ForEachRecord({text}, candidate, [&](const Record& row) {
      if (!row.IsRow()) return true;
      widths.insert(row.cells.size());
      filled.insert({row.Begin(), row.End() - 1});
      split += last_split = row.cells.size() > 1 && std::ranges::none_of(row.cells, EndsInQuotes);
      numeric += last_split && std::ranges::none_of(row.cells, is_word);
      numbered += last_split && std::ranges::any_of(row.cells, IsNumber);
      return !IsSample(++rows, row.text.data() - text.data());
    });
    // The last row settles a tie, as the first may be a title. Tabs around one column are padding.
    if ((2 * split + last_split <= rows && status.ok()) || (candidate == ',' && comma_is_decimal) ||
        (candidate == '\t' && filled.size() < 2)) {
      continue;
    }
    if (2 * numeric < rows) numeric = 0;
    // Text has spaces too, and they would hide the empty cells between tabs.
    const bool telling = candidate != kSpaces || (numeric > 0 && best != '\t');
    const std::tuple merits{numeric, telling && status.ok() && widths.size() == 1,
                            telling && 2 * numbered >= rows + !status.ok(), status.ok()};
    if (merits > best_merits) std::tie(best, best_merits) = std::tie(candidate, merits);
  }
  return best;
}

absl::Status ForEachRecord(Lines lines, char delimiter, RecordVisitor visit) {
  return Splitter(lines, delimiter).Split(visit);
}

}  // namespace gpulane::client
