#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gpulane::cli {

inline constexpr std::string_view kDesignUsage = "butter:ORDER:lowpass|highpass|bandpass:HZ[:HZ]";

// Second-order sections, six numbers each, with the response of scipy.signal.butter's. `design` is
// written as kDesignUsage.
absl::StatusOr<std::vector<double>> DesignSections(std::string_view design,
                                                   std::optional<double> sample_rate);

}  // namespace gpulane::cli
