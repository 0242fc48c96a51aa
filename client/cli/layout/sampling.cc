#include "client/cli/layout/sampling.h"

#include <algorithm>

#include "client/cli/layout/layout.h"

namespace gpulane::cli {
namespace {

// A step's input may be one number, or keys, while another of its arrays is the signal.
Layout SignalOf(const v1::Step& step, const Layout& read, const Layouts& layouts) {
  if (step.sort().has_payload()) return layouts.Of(step.sort().payload().ref());
  if (read.medium) return read;
  for (const v1::Array& operand : step.transform().operands()) {
    if (Layout other = layouts.Of(operand.ref()); other.medium) return other;
  }
  return read;
}

int AxisOf(const auto& how, int rank) {
  const int axis = how.has_axis() ? how.axis() : -1;
  return axis < 0 ? axis + rank : axis;
}

void Follow(const v1::Resample& how, const Layout& read, Sampling& sampling) {
  const int axis = AxisOf(how, read.rank);
  if (axis >= 0 && axis < std::ssize(read.axes)) sampling.resampled += read.axes[axis];
  if (read.medium && axis != 0) return;
  if (how.has_up()) sampling.up *= static_cast<double>(how.up());
  if (how.has_down()) sampling.down *= static_cast<double>(how.down());
}

int64_t LengthOf(const v1::Array& window, const Layouts& layouts) {
  const Shape named = layouts.Of(window.ref()).shape;
  if (!named.empty()) return named[0];
  return window.shape().empty() ? window.values_size() + window.integers_size() : window.shape(0);
}

void Follow(const v1::Segments& how, const Layout& read, const Layouts& layouts,
            Sampling& sampling) {
  const int64_t length = std::max<int64_t>(LengthOf(how.window(), layouts), 1);
  const int64_t hop = how.has_hop() ? how.hop() : (length + 1) / 2;
  const bool centred = how.boundary() != v1::BOUNDARY_UNSPECIFIED;
  sampling.down *= static_cast<double>(hop);
  sampling.segments =
      Sampling::Segments{.axis = AxisOf(how, read.rank),
                         .fft_length = how.has_fft_length() ? how.fft_length() : length,
                         .hop = hop,
                         .first_centre = centred ? 0 : static_cast<double>(length) / 2};
}

}  // namespace

std::optional<double> Sampling::RateOf(const Dataset& input) const {
  if (!input.audio) return std::nullopt;
  return input.audio->sample_rate * up / down;
}

Sampling SamplingAfter(const v1::Step& step, const Layout& read, const Layouts& layouts) {
  Sampling sampling = SignalOf(step, read, layouts).sampling;
  sampling.segments.reset();
  if (step.has_resample()) Follow(step.resample(), read, sampling);
  if (step.has_stft()) Follow(step.stft().segments(), read, layouts, sampling);
  return sampling;
}

}  // namespace gpulane::cli
