#include "client/formats/table/records.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/formats/table/cell.h"

namespace gpulane::client {
namespace {

constexpr int kSampleLines = 1000;

// A # also starts cells, such as #ff0000 and #N/A. So without a space after it, a line that has the
// delimiter is no comment.
bool IsComment(std::string_view text, char delimiter) {
  if (!text.starts_with('#')) return false;
  const std::string_view line = text.substr(0, text.find('\n'));
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  if (IsMissing(word) || IsSpreadsheetError(word)) return false;
  return line.starts_with("# ") || delimiter == kSpaces || line.find(delimiter) == line.npos;
}

// Whether all lines, the first too, have the same number of commas, while the first lacks
// `delimiter`. That is then only part of some cells.
bool CommasFitBetter(std::span<const std::string> lines, char delimiter) {
  const auto commas = [](const std::string& line) { return std::ranges::count(line, ','); };
  return lines[0].find(delimiter) == std::string::npos && commas(lines[0]) > 0 &&
         std::ranges::count(lines, commas(lines[0]), commas) == std::ssize(lines);
}

std::string_view Trim(std::string_view cell) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  do {
    cell = absl::StripAsciiWhitespace(cell);
  } while (absl::ConsumePrefix(&cell, kNoBreakSpace) || absl::ConsumeSuffix(&cell, kNoBreakSpace));
  return cell;
}

// Whether tabs at the ends of lines mark empty cells, and are not padding: most lines have equally
// many, and not all at the same end.
bool TabsMarkEmptyCells(std::span<const std::string> lines) {
  const auto tabs = [](const std::string& line) { return std::ranges::count(line, '\t'); };
  if (lines.empty() || 2 * std::ranges::count(lines, tabs(lines.back()), tabs) <= std::ssize(lines))
    return false;
  return std::ranges::any_of(lines, [&](const std::string& line) {
    return tabs(line) == tabs(lines.back()) &&
           (absl::StrContains(Trim(line), '\t') ||
            line.starts_with('\t') != lines.back().starts_with('\t'));
  });
}

// Such as "1,5 2,5", but not "1, 2".
bool IsNumbersBetweenSpaces(std::string_view line) {
  const std::vector<std::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  return words.size() > 1 && std::ranges::all_of(words, [](std::string_view word) {
           return !word.starts_with(',') && !word.ends_with(',') &&
                  (IsNumber(word) || IsMissing(word));
         });
}

// The first lines' text outside quotes, without padding.
std::vector<std::string> SampleOf(std::string_view text) {
  std::vector<std::string> sample;
  bool quoted = false;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    if (!quoted && (Trim(line).empty() || IsComment(Trim(line), kSpaces))) continue;
    if (std::ssize(sample) == kSampleLines) break;
    if (!quoted) sample.emplace_back();
    for (size_t i = 0; i < line.size(); ++i) {
      // Inside a word, as in 5" disk, a quote is a plain character.
      if (line[i] == '"' && (quoted || i == 0 || !absl::ascii_isalnum(line[i - 1])))
        quoted = !quoted;
      if (!quoted) sample.back().push_back(line[i]);
    }
  }
  if (!TabsMarkEmptyCells(sample)) {
    for (std::string& line : sample) line = std::string(Trim(line));
  }
  return sample;
}

class Splitter {
 public:
  Splitter(std::span<char> text, char delimiter)
      : at_(text.data()), end_(text.data() + text.size()), delimiter_(delimiter) {}

  absl::StatusOr<Records> Split() && {
    for (; at_ < end_; ++line_) {
      SkipPadding();
      if (IsComment({at_, end_}, delimiter_)) {
        const char* begin = std::exchange(at_, std::find(at_, end_, '\n'));
        records_.comments.emplace_back(line_, std::string_view(begin, at_));
      } else if (Peek() != '\n') {
        RETURN_IF_ERROR(ReadRecord());
      }
      if (at_ < end_) ++at_;
    }
    return std::move(records_);
  }

 private:
  char Peek() const { return at_ < end_ ? *at_ : '\n'; }

  bool AtCellEnd() const {
    return Peek() == '\n' || Peek() == delimiter_ || (delimiter_ == kSpaces && Peek() == '\t');
  }

  void SkipPadding() {
    while (Peek() == ' ' || (Peek() == '\t' && delimiter_ != '\t')) ++at_;
  }

  absl::Status ReadRecord() {
    Record record{line_, records_.cells.size(), 0, Peek() == '"'};
    while (true) {
      std::string_view cell;
      if (Peek() == '"') {
        ASSIGN_OR_RETURN(cell, ReadQuoted());
        if (IsMissing(Trim(cell)) || IsNumber(Trim(cell))) cell = Trim(cell);
      } else {
        const char* begin = at_;
        while (!AtCellEnd()) ++at_;
        cell = Trim({begin, at_});
      }
      records_.cells.push_back(cell);
      ++record.size;
      if (delimiter_ == kSpaces) SkipPadding();
      if (Peek() == '\n') break;
      if (delimiter_ != kSpaces) ++at_;
      SkipPadding();
    }
    records_.rows.push_back(record);
    return absl::OkStatus();
  }

  absl::StatusOr<std::string_view> ReadQuoted() {
    const int64_t opened = line_;
    char* const begin = ++at_;
    char* to = begin;
    while (true) {
      if (at_ == end_) return InvalidArgument("line ", opened, " opens a quote that never closes");
      const char byte = *at_++;
      if (byte == '"' && Peek() != '"') break;
      if (byte == '"') ++at_;
      if (byte == '\n') ++line_;
      *to++ = byte;
    }
    if (delimiter_ != kSpaces) SkipPadding();
    if (!AtCellEnd()) return InvalidArgument("line ", line_, " has text after a closing quote");
    return std::string_view(begin, to);
  }

  char* at_;
  char* const end_;
  const char delimiter_;
  int64_t line_ = 1;
  Records records_;
};

}  // namespace

char GuessDelimiter(std::string_view text, bool comma_is_decimal) {
  const std::vector<std::string> sample = SampleOf(text);
  // The last line settles a tie: of two, the first may be a title or a header with a space in it.
  const auto most_lines = [&](const auto& fits) {
    const bool last_fits = !sample.empty() && fits(sample.back());
    return 2 * std::ranges::count_if(sample, fits) + (last_fits ? 1 : 0) > std::ssize(sample);
  };
  const bool spaced = most_lines(IsNumbersBetweenSpaces);
  // Columns that were lined up by hand have tabs on some lines and spaces on others.
  const bool lined_up = std::ranges::any_of(sample, [](std::string_view line) {
    const size_t space = line.find(' ');
    return space != line.npos && line.find('\t') == line.npos && IsNumber(line.substr(0, space)) &&
           IsNumber(line.substr(line.rfind(' ') + 1));
  });
  for (const char candidate : {'\t', ';', '|', ',', kSpaces}) {
    if ((candidate == ',' && (comma_is_decimal || spaced)) || (candidate == '\t' && lined_up))
      continue;
    const auto has_it = [&](std::string_view line) {
      return line.find(candidate) != line.npos ||
             (candidate == kSpaces && line.find('\t') != line.npos);
    };
    if (!most_lines(has_it)) continue;
    return !comma_is_decimal && CommasFitBetter(sample, candidate) ? ',' : candidate;
  }
  return kNoDelimiter;
}

absl::StatusOr<Records> SplitRecords(std::span<char> text, char delimiter) {
  return Splitter(text, delimiter).Split();
}

}  // namespace gpulane::client
