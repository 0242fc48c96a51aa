#include "client/cli/design/windows.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/quote.h"
#include "base/status_macros.h"

namespace gpulane::cli {
namespace {

using std::numbers::pi;

// The Bessel function overflows a little above this.
constexpr double kMaxBeta = 700;

Window SumOfCosines(std::vector<double> amplitudes) {
  return [amplitudes = std::move(amplitudes)](double position) {
    double weight = 0;
    for (size_t k = 0; k < amplitudes.size(); ++k)
      weight += amplitudes[k] * std::cos(pi * static_cast<double>(k) * position);
    return weight;
  };
}

// The part `alpha` of it is tapered.
Window Tukey(double alpha) {
  return [alpha](double position) {
    const double from_end = 1 - std::abs(position);
    return from_end >= alpha ? 1 : 0.5 - 0.5 * std::cos(pi * from_end / alpha);
  };
}

absl::StatusOr<Window> WithParameter(Window (*make)(double), std::string_view usage,
                                     std::string_view text, double most) {
  double parameter = 0;
  if (absl::SimpleAtod(text, &parameter) && parameter >= 0 && parameter <= most)
    return make(parameter);
  return InvalidArgument(usage, " needs a number from 0 to ", most, ", not ", Quote(text));
}

}  // namespace

Window Hamming() { return SumOfCosines({0.54, 0.46}); }

Window Kaiser(double beta) {
  return [beta, peak = std::cyl_bessel_i(0.0, beta)](double position) {
    return std::cyl_bessel_i(0.0, beta * std::sqrt(1 - position * position)) / peak;
  };
}

std::optional<absl::StatusOr<Window>> NamedWindow(std::string_view text) {
  if (text == "hann") return SumOfCosines({0.5, 0.5});
  if (text == "hamming") return Hamming();
  if (text == "blackman") return SumOfCosines({0.42, 0.5, 0.08});
  if (text == "blackmanharris") return SumOfCosines({0.35875, 0.48829, 0.14128, 0.01168});
  if (text == "flattop")
    return SumOfCosines({0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368});
  if (text == "bartlett") return Window([](double position) { return 1 - std::abs(position); });
  if (text == "boxcar") return SumOfCosines({1});

  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(':', 1));
  if (parts.first == "tukey") return WithParameter(Tukey, "tukey:ALPHA", parts.second, 1);
  if (parts.first == "kaiser") return WithParameter(Kaiser, "kaiser:BETA", parts.second, kMaxBeta);
  return std::nullopt;
}

std::vector<double> SymmetricWeights(const Window& window, int64_t length) {
  if (length == 1) return {1};
  std::vector<double> weights(length);
  for (int64_t i = 0; i < length; ++i)
    weights[i] =
        window(static_cast<double>(2 * i - (length - 1)) / static_cast<double>(length - 1));
  return weights;
}

std::vector<double> PeriodicWeights(const Window& window, int64_t length) {
  if (length == 1) return {1};
  std::vector<double> weights = SymmetricWeights(window, length + 1);
  weights.pop_back();
  return weights;
}

}  // namespace gpulane::cli
