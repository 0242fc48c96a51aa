#pragma once

#include <optional>
#include <string>

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

struct Layout;
struct Layouts;

// What steps have done to the spacing of the input's samples, which the daemon does not know.
struct Sampling {
  // How the signal was cut, for an array that is itself the result of an STFT.
  struct Segments {
    int axis = 0;
    int64_t fft_length = 1;
    int64_t hop = 1;
    // In samples from the start.
    double first_centre = 0;
  };

  // Samples a second, or for spectra segments a second. None unless `input` is sound.
  std::optional<double> RateOf(const Dataset& input) const;

  // The input's rate has been multiplied by up / down. They stay apart to keep whole rates exact.
  double up = 1;
  double down = 1;
  // The letters of the axes that were resampled.
  std::string resampled;
  std::optional<Segments> segments;
};

// Whether `step` changes any of that.
inline bool ChangesSampling(const v1::Step& step) { return step.has_resample() || step.has_stft(); }

// Of the results of `step`, which the daemon has accepted. `read` is of its input.
Sampling SamplingAfter(const v1::Step& step, const Layout& read, const Layouts& layouts);

}  // namespace gpulane::cli
