// Reading a table's cells as numbers.
#include <algorithm>

#include "absl/strings/match.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/formats/table/cell.h"
#include "client/formats/table/table.h"

namespace gpulane::client {

// A cell such as 1,234 reads both ways, so it goes by the wanted cells that read only one way.
// Failing that, other columns count, but only to confirm what the delimiter suggests.
absl::StatusOr<char> Table::DecimalMark(int64_t first, int64_t count) const {
  if (options_.decimal) return *options_.decimal;
  if (delimiter_ != ';' && !absl::StrContains(lines_.text, delimiter_ == ',' ? '"' : ','))
    return '.';

  // The first cell that passes `test`, and its line.
  const auto find = [&](const auto& test, bool anywhere = false) {
    std::optional<Lines> found;
    ForEachRow([&](const Record& row) {
      const auto cells =
          std::span(row.cells).subspan(anywhere ? 0 : first, anywhere ? columns_ : count);
      if (const auto cell = std::ranges::find_if(cells, test); cell != cells.end())
        found = {*cell, row.line};
      return !found;
    });
    return found;
  };
  const auto has = [](char mark) {
    return [=](std::string_view cell) { return absl::StrContains(cell, mark) && IsNumber(cell); };
  };
  const auto settles = [&](char mark) {
    return [=, this](std::string_view cell) {
      if (cell.find_first_of(".,") == cell.npos || !ParseCell(cell, mark)) return false;
      // Between commas, nobody groups thousands with points.
      return (mark == '.' && delimiter_ == ',' && !absl::StrContains(cell, ',')) ||
             !ParseCell(cell, mark == '.' ? ',' : '.');
    };
  };
  if (find(settles('.'))) return '.';
  if (find(settles(','))) return ',';
  const std::optional<Lines> comma = find(has(','));
  const std::optional<Lines> doubtful = comma ? comma : find(has('.'));
  if (!doubtful) return '.';
  if (const char usual = delimiter_ == ';' ? ',' : '.'; find(settles(usual), true)) return usual;

  // Between semicolons, 126.329 above 987 may well be a count.
  const auto is_count = [](std::string_view cell) {
    return cell.size() <= 3 && ParseNumber(cell, '.').value_or(Number()).whole.has_value();
  };
  const bool point_may_group = delimiter_ == ';' ? !find(settles('.'), true) && find(is_count)
                                                 : find(settles(','), true).has_value();
  if (!comma && !point_may_group) return '.';
  return InvalidArgument("line ", doubtful->line, " has ", Quote(doubtful->text), ", whose ",
                         comma ? "comma" : "point",
                         " may be a decimal mark or group thousands; say which with "
                         "--decimal , or --decimal .");
}

absl::Status Table::NotANumber(const Record& row, int64_t column, bool alone) const {
  // The lines of the first row, of the last with a number in this column, and with only words.
  int64_t first = 0, number = 0, words = 0;
  ForEachRow([&](const Record& each) {
    if (first == 0) first = each.line;
    if (IsNumber(each.cells[column])) number = each.line;
    if (IsText(each.cells[column]) && std::ranges::none_of(each.cells, IsNumber)) words = each.line;
    return true;
  });
  const auto advising = [&](const auto&... advice) {
    return InvalidArgument("line ", row.line, ", column ", column + 1, ": ",
                           Quote(row.cells[column]), " is not a number; ", advice...);
  };
  constexpr std::string_view kGap = "write NA for a missing one";
  if (IsNumber(row.cells[column]))
    return advising("the file mixes decimal points and commas, or --decimal is wrong");
  if (!alone && options_.column) return advising("write rows with text to a file such as x.csv");
  if (number == 0 && columns_ > 1) return advising("--column picks a column of numbers");
  if (number == 0 || (words < row.line && row.line < number)) return advising(kGap);
  if (number < row.line) return advising(kGap, ", or add --lines ", lines_.line, "-", row.line - 1);
  if (row.line > first)
    return advising(kGap, ", or add --lines ", words, "- or --lines ", lines_.line, "-",
                    row.line - 1);
  if (words != first || options_.units) return advising(kGap, ", or add --lines ", words, "-");
  return advising(kGap, ", or add ", names().empty() ? "--header for names" : "--units for units");
}

absl::StatusOr<Array> Table::ToArray(std::optional<int64_t> column, const Warn& warn) const {
  if (!column && row_labels_) warn("the first column has no name, so it is left out as row labels");
  const int64_t first = column.value_or(margin_);
  const int64_t count = column ? 1 : columns_ - margin_;
  ASSIGN_OR_RETURN(const char decimal, DecimalMark(first, count));
  const Shape shape = column ? Shape{rows_} : Shape{rows_, count};

  ASSIGN_OR_RETURN(Array array, Array::Allocate(v1::DTYPE_INT64, shape));
  int64_t* integer = array.elements<int64_t>().data();
  bool integers = true;
  ForEachRow([&](const Record& row) {
    for (int64_t i = first; i < first + count && integers; ++i) {
      const auto whole = ParseCell(row.cells[i], decimal).value_or(Number()).whole;
      integers = whole && (*integer++ = static_cast<int64_t>(*whole)) == *whole;
    }
    return integers;
  });
  if (integers) return array;

  ASSIGN_OR_RETURN(array, Array::Allocate(v1::DTYPE_FLOAT64, shape));
  double* real = array.elements<double>().data();
  absl::Status status;
  int64_t missing = 0;
  bool rounded = false;
  ForEachRow([&](const Record& row) {
    for (int64_t i = first; i < first + count && status.ok(); ++i) {
      const std::optional<Number> number = ParseCell(row.cells[i], decimal);
      if (!number && !IsMissing(row.cells[i])) status = NotANumber(row, i, column.has_value());
      missing += number ? 0 : 1;
      *real++ = number ? number->value : std::numeric_limits<double>::quiet_NaN();
      rounded |= number && number->RoundingError() != 0;
    }
    return status.ok();
  });
  RETURN_IF_ERROR(status);
  if (missing > 0)
    warn(absl::StrCat(missing, missing == 1 ? " empty or NA cell is" : " empty or NA cells are",
                      " read as NaN"));
  if (rounded) warn("the table is read as float64, which rounds its largest integers");
  return array;
}

}  // namespace gpulane::client
