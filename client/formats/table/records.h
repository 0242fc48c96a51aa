// Splitting delimited text into cells.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace gpulane::client {

// As a delimiter, any run of spaces and tabs.
inline constexpr char kSpaces = ' ';
// As a delimiter, none: each line is one cell.
inline constexpr char kNoDelimiter = '\n';

// Whole lines of a file, and the number of the first, from 1.
struct Lines {
  std::string_view text;
  int64_t line = 1;
};

struct Record : Lines {
  // Without their quotes and the spaces around them. A # comment has none.
  std::vector<std::string_view> cells;
  // The cells that had doubled quotes. The others point into the text.
  std::vector<std::shared_ptr<std::string>> unescaped;

  // Neither a comment nor only delimiters.
  bool IsRow() const { return cells.size() == 1 || End() > 0; }
  // The first cell that is not empty, and the one past the last.
  size_t Begin() const;
  size_t End() const;
};

// Whether the `count` lines of `bytes` at the top of a file are enough to guess its layout from.
inline bool IsSample(size_t count, size_t bytes) {
  return count >= 1000 || (count >= 20 && bytes >= size_t{1} << 20);
}

// Of those that split most lines, the one that gives the most rows of numbers, or else equal rows.
char GuessDelimiter(std::string_view text, bool comma_is_decimal);

// Shows `visit` each record that is not blank, until it returns false. Follows RFC 4180's quoting.
using RecordVisitor = absl::FunctionRef<bool(const Record&)>;
absl::Status ForEachRecord(Lines lines, char delimiter, RecordVisitor visit);

}  // namespace gpulane::client
