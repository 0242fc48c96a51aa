#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/dataset.h"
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
};

// CSV or plain text as rows of equally many cells, which need not be numbers.
class Table {
 public:
  // Where the file can be read in two ways, the error names the flag that settles it.
  static absl::StatusOr<Table> Parse(std::string_view bytes, const TableOptions& options,
                                     const Warn& warn);

  int64_t rows() const { return std::ssize(records_.rows); }
  int64_t columns() const { return columns_; }
  // The columns at the left that hold no data: empty ones, and unnamed row labels.
  int64_t margin() const { return margin_; }
  char delimiter() const { return delimiter_; }
  // Empty if there is no header.
  const std::vector<std::string>& names() const { return names_; }
  // The header's second row, or empty.
  const std::vector<std::string>& units() const { return units_; }
  std::span<const std::string_view> Row(int64_t row) const {
    return records_.CellsOf(records_.rows[row]);
  }

  // One column, or all past the margin as rows by columns: int64 if every cell is an integer,
  // otherwise float64.
  absl::StatusOr<Array> ToArray(std::optional<int64_t> column, const Warn& warn) const;

  // Row i becomes what row order[i] was. Rows that `order` does not name are dropped.
  void Reorder(std::span<const int64_t> order);

 private:
  Table() = default;

  // Gives the line of the first that lay among the data.
  std::optional<int64_t> DropEmptyRows();
  void WarnOfOddRows(std::optional<int64_t> emptied, const Warn& warn) const;
  void WarnOfRowLikeComments(const Warn& warn) const;
  void PadShortHeader();
  absl::Status DropTitles(const TableOptions& options, const Warn& warn);
  void DropEmptyColumns();
  absl::Status TakeHeader(std::optional<bool> told);
  absl::Status TakeUnits(bool told, const Warn& warn);
  absl::StatusOr<char> DecimalMark(std::span<const int64_t> wanted) const;
  absl::Status NotANumber(int64_t row, int64_t column) const;

  // The cells point into it.
  std::shared_ptr<std::string> text_;
  Records records_;
  char delimiter_ = ',';
  std::optional<char> decimal_;
  int64_t columns_ = 0;
  int64_t margin_ = 0;
  bool row_labels_ = false;
  std::vector<std::string> names_;
  std::vector<std::string> units_;
};

// The column with this name, or else this number, counted from 1.
absl::StatusOr<int64_t> FindColumn(std::string_view wanted, std::span<const std::string> names,
                                   int64_t columns);

}  // namespace gpulane::client
