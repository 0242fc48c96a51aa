// Splitting delimited text into cells.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace gpulane::client {

// As a delimiter, any run of spaces and tabs.
inline constexpr char kSpaces = ' ';
// As a delimiter, none: each line is one cell.
inline constexpr char kNoDelimiter = '\n';

struct Record {
  // From 1.
  int64_t line;
  // Its place among all cells.
  size_t first;
  size_t size;
  bool starts_quoted;
};

// The records of a text, without blank lines.
struct Records {
  // Without their quotes and the spaces around them. They point into the text.
  std::vector<std::string_view> cells;
  std::vector<Record> rows;
  // The number and text of each line that is a # comment.
  std::vector<std::pair<int64_t, std::string_view>> comments;

  std::span<const std::string_view> CellsOf(const Record& row) const {
    return std::span(cells).subspan(row.first, row.size);
  }
};

// The first of tab, semicolon, bar, comma and space that most lines have outside quotes.
char GuessDelimiter(std::string_view text, bool comma_is_decimal);

// Follows RFC 4180's quoting, which it undoes in place.
absl::StatusOr<Records> SplitRecords(std::span<char> text, char delimiter);

}  // namespace gpulane::client
