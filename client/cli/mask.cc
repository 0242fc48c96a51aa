#include "client/cli/mask.h"

#include <cmath>
#include <filesystem>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/files.h"
#include "client/formats/cell.h"

namespace gpulane::cli {
namespace {

constexpr int kMaxPresetTaps = 1 << 24;

// As scipy.ndimage.gaussian_filter's.
absl::StatusOr<Array> Gaussian(std::string_view parameter) {
  double sigma = 0;
  if (!absl::SimpleAtod(parameter, &sigma) || !(sigma > 0 && 8 * sigma < kMaxPresetTaps)) {
    return InvalidArgument("gaussian needs a sigma above 0 and under ", kMaxPresetTaps / 8,
                           ", not ", Quote(parameter));
  }
  const int64_t radius = std::llround(4 * sigma);
  std::vector<double> taps;
  for (int64_t i = -radius; i <= radius; ++i)
    taps.push_back(std::exp(-0.5 * std::pow(static_cast<double>(i) / sigma, 2)));
  const double sum = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (double& tap : taps) tap /= sum;
  return Array::Of(std::move(taps));
}

absl::StatusOr<Array> Box(std::string_view parameter) {
  int taps = 0;
  if (!absl::SimpleAtoi(parameter, &taps) || taps < 1 || taps > kMaxPresetTaps) {
    return InvalidArgument("box needs 1 to ", kMaxPresetTaps, " taps, not ", Quote(parameter));
  }
  return Array::Of(std::vector(taps, 1.0 / taps));
}

absl::StatusOr<Array> Literal(std::string_view text) {
  const std::vector<std::string_view> rows = absl::StrSplit(text, ';', absl::SkipWhitespace());
  std::vector<double> reals;
  std::vector<int64_t> integers;
  size_t width = 0;
  for (const std::string_view row : rows) {
    const std::vector<std::string_view> cells = absl::StrSplit(row, ',');
    if (width != 0 && cells.size() != width)
      return InvalidArgument("its rows have ", width, " and ", cells.size(), " numbers");
    width = cells.size();
    for (const std::string_view cell : cells) {
      const std::optional<Number> tap = ParseNumber(absl::StripAsciiWhitespace(cell), '.');
      if (!tap)
        return InvalidArgument(Quote(cell), " is not a number, a file, gaussian:SIGMA or box:N");
      reals.push_back(tap->value);
      if (tap->whole && std::abs(tap->value) < 0x1p63)
        integers.push_back(static_cast<int64_t>(*tap->whole));
    }
  }
  const Array taps = integers.size() == reals.size() ? Array::Of(integers) : Array::Of(reals);
  const bool two_dimensional = text.find(';') != std::string_view::npos;
  return two_dimensional ? taps.Reshaped({std::ssize(rows), static_cast<int64_t>(width)}) : taps;
}

absl::StatusOr<Array> Typed(std::string_view text) {
  if (absl::ConsumePrefix(&text, "gaussian:")) return Gaussian(text);
  if (absl::ConsumePrefix(&text, "box:")) return Box(text);
  return Literal(text);
}

}  // namespace

absl::StatusOr<Dataset> LoadMask(const Arguments& arguments) {
  const std::string& text = arguments.mask;
  const absl::StatusOr<Array> typed = Typed(text);
  if (typed.ok()) return Dataset{typed->AsWeak()};
  std::error_code ignored;
  if (text != "-" && !std::filesystem::exists(text, ignored))
    return Within("--mask", typed.status());
  ASSIGN_OR_RETURN(Dataset mask, LoadOther(arguments, text));
  if (mask.table) mask.array = mask.array.AsWeak();
  return mask;
}

}  // namespace gpulane::cli
