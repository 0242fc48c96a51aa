#include "client/cli/design/butterworth.h"

#include <array>
#include <cmath>
#include <complex>
#include <numbers>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/design/band.h"
#include "client/cli/files/every_input.h"

namespace gpulane::cli {
namespace {

using Complex = std::complex<double>;
using std::numbers::pi;

// The contract's limit. A bandpass has two poles for each of its order.
constexpr size_t kMaxPoles = 128;

// The bilinear transform, and the analog frequency that it takes to an edge of the band.
Complex ToDigital(Complex s) { return (1.0 + s) / (1.0 - s); }
double Prewarped(double edge) { return std::tan(pi * edge / 2); }

// A section of the first order has 0 as its second zero and pole.
struct Section {
  std::array<double, 2> zeros;
  std::array<Complex, 2> poles;
};

// The poles of the analog lowpass with a cutoff of 1, one of each conjugate pair. An odd order's
// real one is first, and the sharpest resonance is last.
std::vector<Complex> PrototypePoles(int order) {
  std::vector<Complex> poles;
  for (int m = 1 - order % 2; m < order; m += 2)
    poles.push_back(-std::polar(1.0, pi * m / (2 * order)));
  return poles;
}

// A lowpass and a highpass have the same poles, and differ in where their zeros lie.
std::vector<Section> OneSidedSections(int order, double cutoff, double zero) {
  std::vector<Section> sections;
  for (const Complex prototype : PrototypePoles(order)) {
    const Complex pole = ToDigital(cutoff * prototype);
    sections.push_back(prototype.imag() == 0 ? Section{{zero, 0}, {pole, 0}}
                                             : Section{{zero, zero}, {pole, std::conj(pole)}});
  }
  return sections;
}

std::vector<Section> BandpassSections(int order, double low, double high) {
  std::vector<Section> sections;
  for (const Complex prototype : PrototypePoles(order)) {
    const Complex middle = prototype * (high - low) / 2.0;
    const Complex spread = std::sqrt(middle * middle - low * high);
    const std::array poles = {ToDigital(middle + spread), ToDigital(middle - spread)};
    if (prototype.imag() == 0) {
      sections.push_back({{1, -1}, poles});
    } else {
      for (const Complex pole : poles) sections.push_back({{1, -1}, {pole, std::conj(pole)}});
    }
  }
  return sections;
}

// Each section gets a gain of 1 at `passed`, since one gain for all underflows at high orders.
std::vector<double> Coefficients(const std::vector<Section>& sections, Complex passed) {
  std::vector<double> numbers;
  for (const auto& [zeros, poles] : sections) {
    const double gain = std::abs((passed - poles[0]) * (passed - poles[1]) /
                                 ((passed - zeros[0]) * (passed - zeros[1])));
    numbers.insert(numbers.end(), {gain, -gain * (zeros[0] + zeros[1]), gain * zeros[0] * zeros[1],
                                   1, -(poles[0] + poles[1]).real(), (poles[0] * poles[1]).real()});
  }
  return numbers;
}

std::vector<double> Butterworth(int order, Band band) {
  const double low = Prewarped(band.low);
  const double high = Prewarped(band.high);
  if (band.lowpass()) return Coefficients(OneSidedSections(order, high, -1), 1);
  if (band.highpass()) return Coefficients(OneSidedSections(order, low, 1), -1);
  return Coefficients(BandpassSections(order, low, high), ToDigital({0, std::sqrt(low * high)}));
}

}  // namespace

absl::StatusOr<std::vector<double>> DesignSections(std::string_view design,
                                                   std::optional<double> sample_rate) {
  const std::vector<std::string_view> words = absl::StrSplit(design, ':');
  const size_t cutoffs = words.size() > 3 ? CutoffsOf(words[2]) : 0;
  if (words[0] != "butter" || cutoffs == 0 || words.size() != 3 + cutoffs) {
    return ForEveryInput(InvalidArgument(Quote(design), " is not ", kDesignUsage,
                                         ", in which only bandpass has two frequencies"));
  }
  const int most = static_cast<int>(kMaxPoles / cutoffs);
  int order = 0;
  if (!absl::SimpleAtoi(words[1], &order) || order < 1 || order > most) {
    return ForEveryInput(
        InvalidArgument(words[2], " needs an order from 1 to ", most, ", not ", Quote(words[1])));
  }
  ASSIGN_OR_RETURN(const Band band, ParseBand(words[2], std::span(words).subspan(3), sample_rate));
  return Butterworth(order, band);
}

}  // namespace gpulane::cli
