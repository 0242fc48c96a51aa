#pragma once

#include <limits>
#include <optional>
#include <span>

#include "client/formats/dataset.h"
#include "client/formats/input_file.h"
#include "client/formats/table/records.h"

namespace gpulane::client {

// What the user says of a text file. The rest is worked out from the file.
struct TableOptions {
  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::optional<bool> header;
  // Whether a row of units stands under the names.
  bool units = false;
  // The lines to read, from 1.
  int64_t first_line = 1;
  int64_t last_line = std::numeric_limits<int64_t>::max();
  std::string encoding;
  // The column that will be asked for. If it is a name, the header is the line that holds it.
  std::optional<std::string> column;
};

// CSV or plain text as rows of equally many cells, which need not be numbers. It keeps only the
// text, and splits that again whenever the rows are read. Where a file can be read in two ways, the
// error names the flag that settles it.
class Table {
 public:
  static absl::StatusOr<Table> Parse(InputFile file, const TableOptions& options, const Warn& warn);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  // The columns at the left that hold no data: empty ones, and unnamed row labels.
  int64_t margin() const { return margin_; }
  char delimiter() const { return delimiter_; }
  // The names, which may be none, and any rows of units under them.
  const std::vector<std::vector<std::string>>& header() const { return header_; }
  const std::vector<std::string>& names() const { return header_[0]; }

  // Until `visit` returns false. Each row has at least columns() cells.
  void ForEachRow(RecordVisitor visit) const;

  // That of `count` columns from `first`.
  absl::StatusOr<char> DecimalMark(int64_t first, int64_t count) const;

  // One column, or all past the margin as rows by columns: int64 if every cell is an integer,
  // otherwise float64.
  absl::StatusOr<Array> ToArray(std::optional<int64_t> column, const Warn& warn) const;

  // Row i becomes what row order[i] was. Rows that `order` does not name are dropped.
  void Reorder(std::span<const int64_t> order);

 private:
  void FollowName(const std::string& name);
  absl::Status ReadTop(const Warn& warn);
  absl::Status TakeHeader(std::vector<Record> top, const Warn& warn);
  absl::Status Survey(const Warn& warn);
  void SettleMargin();
  absl::Status NotANumber(const Record& row, int64_t column, bool alone) const;

  InputFile file_;
  TableOptions options_;
  char delimiter_ = ',';
  Lines lines_;
  // The rows lie below this line, or after Reorder() in these places.
  int64_t above_rows_ = 0;
  std::optional<std::vector<Lines>> reordered_;
  int64_t rows_ = 0;
  // The cells of each row, and how many of them any row fills.
  size_t width_ = 0;
  int64_t columns_ = 1;
  int64_t margin_ = std::numeric_limits<int64_t>::max();
  bool row_labels_ = false;
  std::vector<std::vector<std::string>> header_;
};

}  // namespace gpulane::client
