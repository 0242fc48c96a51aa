#include "client/cli/operands/presets.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/design/fir.h"
#include "client/cli/files/every_input.h"

namespace gpulane::cli {
namespace {

using client::Array;

// As scipy.ndimage.gaussian_filter's.
absl::StatusOr<Array> Gaussian(std::string_view parameter) {
  double sigma = 0;
  if (!absl::SimpleAtod(parameter, &sigma) || !(sigma > 0 && 8 * sigma < kMaxTaps)) {
    return InvalidArgument("gaussian needs a sigma above 0 and under ", kMaxTaps / 8, ", not ",
                           Quote(parameter));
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
  if (!absl::SimpleAtoi(parameter, &taps) || taps < 1 || taps > kMaxTaps) {
    return InvalidArgument("box needs 1 to ", kMaxTaps, " taps, not ", Quote(parameter));
  }
  return Array::Of(std::vector(taps, 1.0 / taps));
}

// `parameters` are the cutoffs, and then perhaps the number of taps.
absl::StatusOr<Array> Pass(std::string_view name, std::string_view parameters,
                           std::optional<double> rate) {
  const std::vector<std::string_view> words = absl::StrSplit(parameters, absl::ByAnyChar(":,"));
  const size_t cutoffs = CutoffsOf(name);
  if (words.size() != cutoffs && words.size() != cutoffs + 1) {
    return ForEveryInput(InvalidArgument("write ", name, cutoffs == 2 ? ":LOW:HIGH" : ":HZ",
                                         ", and perhaps :TAPS after that"));
  }
  ASSIGN_OR_RETURN(const Band band, ParseBand(name, std::span(words).first(cutoffs), rate));
  const double narrowest = std::min(
      {band.lowpass() ? 1 : band.low, band.high - band.low, band.highpass() ? 1 : 1 - band.high});

  // A Hamming window of n taps takes 6.6 / n of the spectrum to go from passing to stopping.
  int taps = static_cast<int>(std::clamp(std::ceil(6.6 / narrowest), 255.0, kMaxTaps - 1.0)) | 1;
  if (words.size() > cutoffs &&
      (!absl::SimpleAtoi(words.back(), &taps) || taps < 1 || taps > kMaxTaps)) {
    return ForEveryInput(
        InvalidArgument(name, " needs 1 to ", kMaxTaps, " taps, not ", Quote(words.back())));
  }
  if (name == "highpass" && taps % 2 == 0)
    return ForEveryInput(InvalidArgument("highpass needs an odd number of taps"));
  return Array::Of(WindowedSinc(band, taps, Hamming()));
}

Array ThreeByThree(std::vector<int64_t> taps) {
  return Array::Of(std::move(taps)).Reshaped({3, 3});
}

}  // namespace

std::vector<std::string> PresetNames() {
  std::vector<std::string> names =
      absl::StrSplit(absl::StrReplaceAll(kPresetList, {{" or ", ", "}}), ", ");
  for (std::string& name : names) name = name.substr(0, name.find(':'));
  return names;
}

std::vector<std::string> FactorsOf(std::string_view text) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(':', 1));
  const auto& [name, parameters] = parts;
  if ((name != "gaussian" && name != "box") || !absl::StrContains(parameters, ',')) return {};
  std::vector<std::string> factors = absl::StrSplit(parameters, ',');
  for (std::string& factor : factors) {
    // As in SciPy, a sigma of 0 leaves its axis alone.
    double sigma = 0;
    const bool alone = name == "gaussian" && absl::SimpleAtod(factor, &sigma) && sigma == 0;
    factor = alone ? "box:1" : absl::StrCat(name, ":", factor);
  }
  return factors;
}

std::optional<absl::StatusOr<Array>> Preset(std::string_view text,
                                            std::optional<double> sample_rate) {
  // As scipy.ndimage.sobel along the columns and the rows: positive where the values rise.
  if (text == "sobel-x") return ThreeByThree({1, 0, -1, 2, 0, -2, 1, 0, -1});
  if (text == "sobel-y") return ThreeByThree({1, 2, 1, 0, 0, 0, -1, -2, -1});
  if (text == "sharpen") return ThreeByThree({0, -1, 0, -1, 5, -1, 0, -1, 0});

  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string name = absl::StrReplaceAll(text.substr(0, colon), {{"-pass", "pass"}});
  const std::string_view parameters = text.substr(colon + 1);
  if (name == "gaussian") return ForEveryInput(Gaussian(parameters));
  if (name == "box") return ForEveryInput(Box(parameters));
  if (CutoffsOf(name) > 0) return Pass(name, parameters, sample_rate);
  return std::nullopt;
}

}  // namespace gpulane::cli
