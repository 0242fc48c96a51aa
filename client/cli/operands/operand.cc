#include "client/cli/operands/operand.h"

#include <algorithm>
#include <complex>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "base/suggestion.h"
#include "client/cli/files/every_input.h"
#include "client/cli/files/files.h"
#include "client/cli/files/stored.h"
#include "client/cli/operands/presets.h"
#include "client/cli/output/messages.h"
#include "client/formats/elements.h"
#include "client/formats/table/cell.h"

namespace gpulane::cli {
namespace {

// As T, if all are integers that it holds.
template <typename T>
std::optional<Array> AsIntegers(const std::vector<Number>& numbers) {
  std::vector<T> integers;
  for (const Number& number : numbers) {
    if (!number.whole || static_cast<T>(*number.whole) != *number.whole) return std::nullopt;
    integers.push_back(static_cast<T>(*number.whole));
  }
  return Array::Of(std::move(integers));
}

// As Python writes it: 2j, or 1-2.5j.
std::optional<std::complex<double>> ParseComplex(std::string_view text) {
  if (!absl::ConsumeSuffix(&text, "j")) return std::nullopt;
  if (const std::optional<Number> alone = ParseNumber(text, '.'))
    return std::complex(0.0, alone->value);
  for (size_t sign = 1; (sign = text.find_first_of("+-", sign)) != std::string_view::npos; ++sign) {
    const std::optional<Number> real = ParseNumber(text.substr(0, sign), '.');
    const std::optional<Number> imaginary = ParseNumber(text.substr(sign), '.');
    if (real && imaginary) return std::complex(real->value, imaginary->value);
  }
  return std::nullopt;
}

// Of the narrowest kind that holds them all.
Array ArrayOf(const std::vector<Number>& numbers, const std::vector<double>& imaginary,
              std::string_view text) {
  if (!imaginary.empty()) {
    std::vector<std::complex<double>> values(numbers.size());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = {numbers[i].value, i < imaginary.size() ? imaginary[i] : 0};
    return Array::Of(std::move(values));
  }
  if (const std::optional<Array> array = AsIntegers<int64_t>(numbers)) return *array;
  if (const std::optional<Array> array = AsIntegers<uint64_t>(numbers)) return *array;
  if (std::ranges::all_of(numbers, [](const Number& each) { return each.whole.has_value(); }))
    WarnAbout(Quote(text))("no integer type holds this, so it is read as float64");
  std::vector<double> reals(numbers.size());
  std::ranges::transform(numbers, reals.begin(), &Number::value);
  return Array::Of(std::move(reals));
}

// `others` is what else the text could have been.
absl::StatusOr<Array> Literal(std::string_view text, std::string_view others) {
  const std::vector<std::string_view> rows = absl::StrSplit(text, ';', absl::SkipWhitespace());
  std::vector<Number> numbers;
  // As far as the last number that has such a part.
  std::vector<double> imaginary;
  size_t width = 0;
  for (const std::string_view row : rows) {
    const std::vector<std::string_view> cells = absl::StrSplit(row, ',');
    if (width != 0 && cells.size() != width)
      return InvalidArgument("its rows have ", width, " and ", cells.size(), " numbers");
    width = cells.size();
    for (const std::string_view cell : cells) {
      const std::string_view word = absl::StripAsciiWhitespace(cell);
      if (const std::optional<Number> number = ParseNumber(word, '.')) {
        numbers.push_back(*number);
      } else if (const std::optional<std::complex<double>> complex = ParseComplex(word)) {
        numbers.push_back({.value = complex->real()});
        imaginary.resize(numbers.size());
        imaginary.back() = complex->imag();
      } else {
        return InvalidArgument(Quote(cell), " is not a number, a file, ", others);
      }
    }
  }
  const Array array = ArrayOf(numbers, imaginary, text);
  const bool two_dimensional = text.find(';') != std::string_view::npos;
  return two_dimensional ? array.Reshaped({std::ssize(rows), static_cast<int64_t>(width)}) : array;
}

absl::StatusOr<Dataset> TypedOrFile(const Arguments& arguments, const std::string& text,
                                    const absl::StatusOr<Array>& typed) {
  if (typed.ok()) return Dataset{typed->AsWeak()};
  std::error_code ignored;
  if (text != "-" && !HandleIn(text) && !std::filesystem::exists(text, ignored))
    return typed.status();
  ASSIGN_OR_RETURN(Dataset file, LoadOther(arguments, text));
  if (file.table) file.array = file.array.AsWeak();
  return file;
}

}  // namespace

absl::StatusOr<Dataset> LoadOperand(const Arguments& arguments, const std::string& text) {
  absl::StatusOr<Array> typed = ForEveryInput(Literal(text, "or a name that --as has given"));
  if (typed.ok() && typed->shape() == Shape{1}) typed = typed->Reshaped({});
  return TypedOrFile(arguments, text, typed);
}

absl::StatusOr<Dataset> LoadMask(const Arguments& arguments, std::string_view flag,
                                 const std::string& text, std::optional<double> sample_rate) {
  const std::optional<absl::StatusOr<Array>> preset = Preset(text, sample_rate);
  const std::string name = text.substr(0, text.find(':'));
  const std::vector<std::string> names = PresetNames();
  const std::string others =
      absl::StrCat(kPresetList, std::ranges::count(names, name) > 0 ? "" : DidYouMean(name, names));
  return TypedOrFile(arguments, text,
                     Within(flag, preset ? *preset : ForEveryInput(Literal(text, others))));
}

absl::StatusOr<Array> LoadNumbers(const Arguments& arguments, std::string_view flag,
                                  const std::string& text, std::string_view others) {
  if (HandleIn(text)) {
    return ForEveryInput(
        InvalidArgument(flag, " cannot be a stored array; fetch it with gpulane arrays get"));
  }
  ASSIGN_OR_RETURN(
      const Dataset given,
      TypedOrFile(arguments, text, ForEveryInput(Within(flag, Literal(text, others)))));
  if (IsComplex(given.array.dtype()))
    return ForEveryInput(
        InvalidArgument(flag, " needs real numbers, not ", given.array.ToString()));
  return ConvertTo(given.array, v1::DTYPE_FLOAT64);
}

}  // namespace gpulane::cli
