#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "client/array.h"

namespace gpulane::cli {

// How the spectra of an STFT lie in its result, whose last axis runs over the frequencies.
struct SpectraGeometry {
  int segment_axis = 0;
  // In samples.
  int64_t fft_length = 1;
  int64_t hop = 1;
  double first_centre = 0;
  // Samples a second. With none, the picture's scales count samples and cycles a sample.
  std::optional<double> sample_rate;
};

// Draws powers, or complex amplitudes, in decibels: time across, and frequency upwards. Any further
// axes are channels, whose power is averaged. The picture always has the same size.
absl::StatusOr<client::Array> DrawSpectrogram(const client::Array& spectra,
                                              const SpectraGeometry& geometry);

}  // namespace gpulane::cli
