#include "client/cli/design/fir.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/status_macros.h"

namespace gpulane::cli {
namespace {

using std::numbers::pi;

// resample_poly's sinc has this many zero crossings on each side, under a Kaiser window.
constexpr int64_t kZeroCrossings = 10;
constexpr double kKaiserBeta = 5;

double Sinc(double x) { return x == 0 ? 1 : std::sin(pi * x) / (pi * x); }

}  // namespace

std::vector<double> WindowedSinc(Band band, int64_t count, const Window& window) {
  const auto [low, high] = band;
  const double unity_at = band.lowpass() ? 0 : band.highpass() ? 1 : (low + high) / 2;
  std::vector<double> taps = SymmetricWeights(window, count);
  double gain = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double time = static_cast<double>(2 * i - (count - 1)) / 2;
    taps[i] *= high * Sinc(high * time) - low * Sinc(low * time);
    gain += taps[i] * std::cos(pi * time * unity_at);
  }
  for (double& tap : taps) tap /= gain;
  return taps;
}

absl::StatusOr<std::vector<double>> ResamplingTaps(int64_t up, int64_t down) {
  const int64_t factor = std::max(up, down);
  if (factor == 1) return std::vector<double>{1};
  const int64_t count = 2 * kZeroCrossings * factor + 1;
  if (count > kMaxTaps) {
    return InvalidArgument("the ratio ", up, "/", down, " needs a filter of ", count,
                           " taps, and the most is ", kMaxTaps, "; choose a simpler ratio");
  }
  std::vector<double> taps =
      WindowedSinc({0, 1 / static_cast<double>(factor)}, count, Kaiser(kKaiserBeta));
  // At the high rate, all but one in `up` samples are zeros.
  for (double& tap : taps) tap *= static_cast<double>(up);
  return taps;
}

}  // namespace gpulane::cli
