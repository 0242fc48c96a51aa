#include "client/formats/table/text_writer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <concepts>

#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "client/formats/table/cell.h"

namespace gpulane::client {
namespace {

constexpr size_t kFlushBytes = 1 << 20;

template <typename T>
  requires std::is_floating_point_v<T>
void AppendNumber(T value, std::string& text) {
  if (std::isnan(value)) return void(text += "nan");
  std::array<char, 32> digits;
  char* end = std::to_chars(digits.begin(), digits.end(), value).ptr;
  // Text is read as float64, and for a very few float32 values rounding twice gives a neighbour.
  if (double wide = 0; sizeof(T) == 4 && (std::from_chars(digits.begin(), end, wide),
                                          static_cast<T>(wide) != value)) {
    end = std::to_chars(digits.begin(), digits.end(), static_cast<double>(value)).ptr;
  }
  const std::string_view written(digits.begin(), end);
  text += written;
  if (written.find_first_of(".en") == std::string_view::npos) text += ".0";
}

void AppendNumber(std::integral auto value, std::string& text) { absl::StrAppend(&text, +value); }
void AppendNumber(Float16 value, std::string& text) {
  AppendNumber(static_cast<float>(std::bit_cast<_Float16>(value)), text);
}
void AppendNumber(Bfloat16 value, std::string& text) {
  AppendNumber(static_cast<float>(std::bit_cast<__bf16>(value)), text);
}

// As Python reads it, such as 1.0-2.5j.
template <typename T>
void AppendNumber(std::complex<T> value, std::string& text) {
  AppendNumber(value.real(), text);
  if (!std::signbit(value.imag()) || std::isnan(value.imag())) text += '+';
  AppendNumber(value.imag(), text);
  text += 'j';
}

bool IsFormula(std::string_view cell) {
  return cell.find_first_of("=+-@\t\r") == 0 && cell.size() > 1 && !IsNumber(cell);
}

void AppendCell(std::string_view cell, char delimiter, std::string& text) {
  const bool quoted =
      cell.find_first_of(std::string{'"', '\n', delimiter}) != std::string_view::npos ||
      cell.starts_with('#') || (cell.empty() && delimiter == kSpaces);
  const char* quote = quoted ? "\"" : "";
  absl::StrAppend(&text, quote, IsFormula(cell) ? "'" : "",
                  absl::StrReplaceAll(cell, {{"\"", "\"\""}}), quote);
}

template <typename Cells>
void AppendRow(const Cells& cells, char delimiter, std::string& text) {
  for (size_t i = 0; i < cells.size(); ++i) {
    // A line of nothing would be skipped when read.
    AppendCell(cells[i], cells.size() == 1 && cells[i].empty() ? kSpaces : delimiter, text);
    text += i + 1 < cells.size() ? delimiter : '\n';
  }
}

absl::Status FlushIfFull(std::string& text, OutputFile& file) {
  if (text.size() < kFlushBytes) return absl::OkStatus();
  RETURN_IF_ERROR(file.Write(text));
  text.clear();
  return absl::OkStatus();
}

// Writes rows of text, and counts the formulas in them.
class CellWriter {
 public:
  CellWriter(char delimiter, OutputFile& file) : delimiter_(delimiter), file_(file) {}

  // Tells whether all is well so far.
  bool Append(const auto& cells) {
    if (!status_.ok()) return false;
    AppendRow(cells, delimiter_, text_);
    formulas_ += std::ranges::count_if(cells, IsFormula);
    status_ = FlushIfFull(text_, file_);
    return status_.ok();
  }

  absl::Status Finish(const Warn& warn) {
    RETURN_IF_ERROR(status_);
    if (formulas_ > 0) {
      warn(absl::StrCat(formulas_, formulas_ == 1 ? " cell has" : " cells have",
                        " a ' put in front, so that no spreadsheet runs it as a formula"));
    }
    return file_.Write(text_);
  }

 private:
  const char delimiter_;
  OutputFile& file_;
  std::string text_;
  int64_t formulas_ = 0;
  absl::Status status_;
};

}  // namespace

void AppendElement(const Array& array, int64_t index, std::string& text) {
  DispatchAny(array.dtype(), [&]<typename T>() { AppendNumber(array.elements<T>()[index], text); });
}

absl::Status WriteText(const Array& array, std::span<const std::string> names, char delimiter,
                       OutputFile& file) {
  std::string text;
  AppendRow(names, delimiter, text);
  const int64_t count = array.count();
  const int64_t row = array.rank() > 1 ? array.shape().back() : 1;
  const int64_t matrix = array.rank() > 2 ? row * array.shape()[array.rank() - 2] : count;
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0 && i % matrix == 0) text += '\n';
    AppendElement(array, i, text);
    text += (i + 1) % row == 0 ? '\n' : delimiter;
    RETURN_IF_ERROR(FlushIfFull(text, file));
  }
  return file.Write(text);
}

absl::Status WriteColumns(std::span<const std::string> names, std::span<const Array> columns,
                          char delimiter, OutputFile& file) {
  std::string text;
  AppendRow(names, delimiter, text);
  for (int64_t row = 0; row < columns[0].count(); ++row) {
    for (const Array& column : columns) {
      AppendElement(column, row, text);
      text += &column == &columns.back() ? '\n' : delimiter;
    }
    RETURN_IF_ERROR(FlushIfFull(text, file));
  }
  return file.Write(text);
}

absl::Status WriteTable(const Table& table, char delimiter, OutputFile& file, const Warn& warn) {
  CellWriter cells(delimiter, file);
  for (const std::vector<std::string>& row : table.header()) cells.Append(row);
  table.ForEachRow(
      [&](const Record& row) { return cells.Append(std::span(row.cells).first(table.columns())); });
  return cells.Finish(warn);
}

absl::Status WriteRows(std::span<const std::vector<std::string>> rows, char delimiter,
                       OutputFile& file, const Warn& warn) {
  CellWriter cells(delimiter, file);
  for (const std::vector<std::string>& row : rows) cells.Append(row);
  return cells.Finish(warn);
}

}  // namespace gpulane::client
