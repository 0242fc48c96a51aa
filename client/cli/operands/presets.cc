#include "client/cli/operands/presets.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/files/every_input.h"

namespace gpulane::cli {
namespace {

using client::Array;
using std::numbers::pi;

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

// As scipy.signal.firwin: passes from `low` to `high`, in parts of half the sample rate.
Array WindowedSinc(double low, double high, int count) {
  const auto sinc = [](double x) { return x == 0 ? 1 : std::sin(pi * x) / (pi * x); };
  const double unity_at = low == 0 ? 0 : high == 1 ? 1 : (low + high) / 2;
  std::vector<double> taps(count);
  double gain = 0;
  for (int i = 0; i < count; ++i) {
    const double time = i - (count - 1) / 2.0;
    const double hamming = count == 1 ? 1 : 0.54 + 0.46 * std::cos(2 * pi * time / (count - 1));
    taps[i] = hamming * (high * sinc(high * time) - low * sinc(low * time));
    gain += taps[i] * std::cos(pi * time * unity_at);
  }
  for (double& tap : taps) tap /= gain;
  return Array::Of(std::move(taps));
}

// `parameters` are the cutoffs, and then perhaps the number of taps.
absl::StatusOr<Array> Pass(std::string_view name, std::string_view parameters,
                           std::optional<int> rate) {
  if (!rate)
    return InvalidArgument(name, " is in hertz, so the input must be sound or have --rate");
  const std::vector<std::string_view> words = absl::StrSplit(parameters, absl::ByAnyChar(":,"));
  const size_t cutoffs = name == "bandpass" ? 2 : 1;
  if (words.size() != cutoffs && words.size() != cutoffs + 1) {
    return ForEveryInput(InvalidArgument("write ", name, cutoffs == 2 ? ":LOW:HIGH" : ":HZ",
                                         ", and perhaps :TAPS after that"));
  }
  const double nyquist = *rate / 2.0;
  std::vector<double> edges = {0};
  double narrowest = 1;
  for (size_t i = 0; i < cutoffs; ++i) {
    double hertz = 0;
    const bool rises = absl::SimpleAtod(words[i], &hertz) && hertz / nyquist > edges.back();
    if (!rises || hertz >= nyquist) {
      const absl::Status refusal =
          InvalidArgument(name, " needs a frequency above ", edges.back() * nyquist, " and under ",
                          nyquist, " Hz, not ", Quote(words[i]));
      return rises ? refusal : ForEveryInput(refusal);
    }
    narrowest = std::min({narrowest, hertz / nyquist - edges.back(), 1 - hertz / nyquist});
    edges.push_back(hertz / nyquist);
  }
  edges.push_back(1);

  // A Hamming window of n taps takes 6.6 / n of the spectrum to go from passing to stopping.
  int taps =
      static_cast<int>(std::clamp(std::ceil(6.6 / narrowest), 255.0, kMaxPresetTaps - 1.0)) | 1;
  if (words.size() > cutoffs &&
      (!absl::SimpleAtoi(words.back(), &taps) || taps < 1 || taps > kMaxPresetTaps)) {
    return ForEveryInput(
        InvalidArgument(name, " needs 1 to ", kMaxPresetTaps, " taps, not ", Quote(words.back())));
  }
  if (name == "highpass" && taps % 2 == 0)
    return ForEveryInput(InvalidArgument("highpass needs an odd number of taps"));
  const int band = name == "lowpass" ? 0 : 1;
  return WindowedSinc(edges[band], edges[band + 1], taps);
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

std::optional<absl::StatusOr<Array>> Preset(std::string_view text, std::optional<int> sample_rate) {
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
  if (name == "lowpass" || name == "highpass" || name == "bandpass")
    return Pass(name, parameters, sample_rate);
  return std::nullopt;
}

}  // namespace gpulane::cli
