#include "client/cli/picture/spectrogram.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/picture/canvas.h"
#include "client/formats/elements.h"

namespace gpulane::cli {
namespace {

using client::Array;

constexpr int kWidth = 1280;
constexpr int kHeight = 560;
constexpr Box kPlot = {.left = 128, .top = 16, .width = 1024, .height = 512};
constexpr Box kKey = {kPlot.right() + 12, kPlot.top, 12, kPlot.height};
constexpr int kTickLength = 5;
constexpr int kLabelGap = kTickLength + 5;
constexpr int kMaxTicks = 8;
constexpr Color kInk = {170, 170, 170};

// How far the floor lies under the peak.
constexpr double kRangeInDecibels = 80;

// From the floor to the peak. Each is lighter than the one before, so that it reads in grey too.
constexpr auto kColorMap = std::to_array<Color>(
    {{0, 0, 12}, {56, 16, 104}, {144, 36, 112}, {220, 76, 64}, {250, 160, 24}, {252, 252, 190}});

// `level` is from 0 to 1.
Color ColorOf(double level) {
  const double position = level * (kColorMap.size() - 1);
  const size_t below = std::min(static_cast<size_t>(position), kColorMap.size() - 2);
  Color color;
  std::ranges::transform(
      kColorMap[below], kColorMap[below + 1], color.begin(), [&](double from, double to) {
        return static_cast<uint8_t>(
            std::lround(std::lerp(from, to, position - static_cast<double>(below))));
      });
  return color;
}

// Segments by frequencies, from the lowest.
struct Powers {
  int64_t segments;
  int64_t frequencies;
  // How many of those are negative.
  int64_t negative;
  std::vector<double> values;
};

template <typename T>
Powers MeanOverChannels(const Array& spectra, const SpectraGeometry& geometry) {
  const client::Shape& shape = spectra.shape();
  const int64_t segments = shape[geometry.segment_axis];
  const int64_t frequencies = shape.back();
  const int64_t inner = std::accumulate(shape.begin() + geometry.segment_axis + 1, shape.end() - 1,
                                        int64_t{1}, std::multiplies());
  const int64_t channels = spectra.count() / (segments * frequencies);
  Powers powers{segments, frequencies, frequencies == geometry.fft_length ? frequencies / 2 : 0,
                std::vector<double>(segments * frequencies)};
  const T* element = spectra.elements<T>().data();
  for (int64_t line = 0; line < segments * channels; ++line) {
    double* spectrum = &powers.values[line / inner % segments * frequencies];
    for (int64_t k = 0; k < frequencies; ++k, ++element) {
      double power = 0;
      if constexpr (std::is_floating_point_v<T>) {
        power = *element;
      } else {
        power = std::norm(*element);
      }
      spectrum[(k + powers.negative) % frequencies] += power / static_cast<double>(channels);
    }
  }
  return powers;
}

absl::StatusOr<Powers> PowersOf(const Array& spectra, const SpectraGeometry& geometry) {
  if (client::IsComplex(spectra.dtype())) {
    ASSIGN_OR_RETURN(const Array amplitudes, ConvertTo(spectra, v1::DTYPE_COMPLEX128));
    return MeanOverChannels<std::complex<double>>(amplitudes, geometry);
  }
  ASSIGN_OR_RETURN(const Array powers, ConvertTo(spectra, v1::DTYPE_FLOAT64));
  return MeanOverChannels<double>(powers, geometry);
}

// Which of `cells` one of `pixels` shows: at least one, and all cells are shown by some pixel.
std::pair<int64_t, int64_t> CellsUnder(int pixel, int pixels, int64_t cells) {
  const int64_t first = pixel * cells / pixels;
  return {first, std::max(first + 1, (pixel + 1) * cells / pixels)};
}

// Row by row from the bottom. A pixel has the greatest of its cells, so that no click or narrow
// tone is averaged away.
std::vector<double> ToPixels(const Powers& powers) {
  std::vector<double> pixels(size_t{kPlot.width} * kPlot.height);
  for (int x = 0; x < kPlot.width; ++x) {
    const auto [first, last] = CellsUnder(x, kPlot.width, powers.segments);
    for (int y = 0; y < kPlot.height; ++y) {
      const auto [lowest, highest] = CellsUnder(y, kPlot.height, powers.frequencies);
      double& pixel = pixels[y * kPlot.width + x];
      for (int64_t segment = first; segment < last; ++segment) {
        for (int64_t k = lowest; k < highest; ++k) {
          const double power = powers.values[segment * powers.frequencies + k];
          if (std::isfinite(power)) pixel = std::max(pixel, power);
        }
      }
    }
  }
  return pixels;
}

// The values at the two ends of an axis.
struct Scale {
  Scale In(double factor, std::string_view other) const {
    return {low * factor, high * factor, other};
  }

  double low;
  double high;
  std::string_view unit;
};

struct Tick {
  // From the low end.
  int pixel;
  std::string label;

  int label_width() const { return Canvas::kLetterWidth * static_cast<int>(label.size()); }
};

// At the multiples of 1, 2 or 5 times a power of ten.
std::vector<Tick> TicksOf(const Scale& scale, int pixels) {
  const double span = scale.high - scale.low;
  const double least = span / kMaxTicks;
  const double decade = std::pow(10, std::floor(std::log10(least)));
  const double step = decade * (least > 5 * decade ? 10 : least > 2 * decade ? 5 : 2);
  std::vector<Tick> ticks;
  const int64_t last = std::llround(std::floor(scale.high / step));
  for (int64_t i = std::llround(std::ceil(scale.low / step)); i <= last; ++i) {
    const double value = static_cast<double>(i) * step;
    const int pixel = static_cast<int>((value - scale.low) / span * pixels);
    ticks.push_back({std::min(pixel, pixels - 1), absl::StrFormat("%.10g%s", value, scale.unit)});
  }
  return ticks;
}

Scale TimeScale(const Powers& powers, const SpectraGeometry& geometry) {
  const auto hop = static_cast<double>(geometry.hop);
  const double start = geometry.first_centre - hop / 2;
  const Scale samples{start, start + hop * static_cast<double>(powers.segments), ""};
  if (!geometry.sample_rate) return samples;
  const Scale seconds = samples.In(1 / *geometry.sample_rate, " s");
  return seconds.high < 1 ? seconds.In(1000, " ms") : seconds;
}

Scale FrequencyScale(const Powers& powers, const SpectraGeometry& geometry) {
  const double lowest = -static_cast<double>(powers.negative) - 0.5;
  const Scale bins{lowest, lowest + static_cast<double>(powers.frequencies), ""};
  const Scale cycles = bins.In(1 / static_cast<double>(geometry.fft_length), "");
  if (!geometry.sample_rate) return cycles;
  const Scale hertz = cycles.In(*geometry.sample_rate, " Hz");
  return hertz.high > 2000 ? hertz.In(0.001, " kHz") : hertz;
}

void DrawAxes(const Scale& time, const Scale& frequency, Canvas& canvas) {
  for (const Tick& tick : TicksOf(time, kPlot.width)) {
    const int x = kPlot.left + tick.pixel;
    canvas.Fill({x, kPlot.bottom(), 1, kTickLength}, kInk);
    canvas.Write(x - tick.label_width() / 2, kPlot.bottom() + kLabelGap, tick.label, kInk);
  }
  for (const Tick& tick : TicksOf(frequency, kPlot.height)) {
    const int y = kPlot.bottom() - 1 - tick.pixel;
    canvas.Fill({kPlot.left - kTickLength, y, kTickLength, 1}, kInk);
    canvas.Write(kPlot.left - kLabelGap - tick.label_width(), y - Canvas::kLetterHeight / 2,
                 tick.label, kInk);
  }
}

void DrawKey(const Scale& decibels, Canvas& canvas) {
  for (int y = 0; y < kKey.height; ++y)
    canvas.Fill({kKey.left, kKey.bottom() - 1 - y, kKey.width, 1},
                ColorOf(y / (kKey.height - 1.0)));
  for (const Tick& tick : TicksOf(decibels, kKey.height)) {
    const int y = kKey.bottom() - 1 - tick.pixel;
    canvas.Fill({kKey.right(), y, kTickLength, 1}, kInk);
    canvas.Write(kKey.right() + kLabelGap, y - Canvas::kLetterHeight / 2, tick.label, kInk);
  }
}

}  // namespace

absl::StatusOr<Array> DrawSpectrogram(const Array& spectra, const SpectraGeometry& geometry) {
  if (spectra.count() == 0)
    return InvalidArgument("the spectrogram is ", spectra.ToString(), ", which is nothing to draw");
  ASSIGN_OR_RETURN(const Powers powers, PowersOf(spectra, geometry));
  const std::vector<double> pixels = ToPixels(powers);
  const double greatest = std::ranges::max(pixels);
  const double peak = greatest > 0 ? 10 * std::log10(greatest) : 0;
  const Scale decibels{peak - kRangeInDecibels, peak, " dB"};

  Canvas canvas(kWidth, kHeight);
  for (int y = 0; y < kPlot.height; ++y) {
    for (int x = 0; x < kPlot.width; ++x) {
      const double over_floor = 10 * std::log10(pixels[y * kPlot.width + x]) - decibels.low;
      canvas.Fill({kPlot.left + x, kPlot.bottom() - 1 - y, 1, 1},
                  ColorOf(std::clamp(over_floor / kRangeInDecibels, 0.0, 1.0)));
    }
  }
  DrawAxes(TimeScale(powers, geometry), FrequencyScale(powers, geometry), canvas);
  DrawKey(decibels, canvas);
  return std::move(canvas).Finish();
}

}  // namespace gpulane::cli
