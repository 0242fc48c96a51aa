#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"

namespace gpulane::cli {

// The frequencies that a filter passes, in parts of half the sample rate.
struct Band {
  bool lowpass() const { return low == 0; }
  bool highpass() const { return high == 1; }

  double low = 0;
  double high = 1;
};

// How many cutoffs "lowpass", "highpass" or "bandpass" has, and 0 for any other word.
size_t CutoffsOf(std::string_view kind);

// `hertz` has CutoffsOf(kind) words.
absl::StatusOr<Band> ParseBand(std::string_view kind, std::span<const std::string_view> hertz,
                               std::optional<double> sample_rate);

}  // namespace gpulane::cli
