#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/array.h"

namespace gpulane::cli {

inline constexpr std::string_view kPresetList =
    "gaussian:SIGMA, box:N, sobel-x, sobel-y, sharpen, lowpass:HZ, highpass:HZ or "
    "bandpass:LOW:HIGH";

// Without their parameters.
std::vector<std::string> PresetNames();

// For a preset with a parameter for each axis, such as gaussian:1,2,2, the preset of each axis.
// None for any other text.
std::vector<std::string> FactorsOf(std::string_view text);

// The mask that `text` names, or nothing if it names no preset. Filters in hertz need the input's
// `sample_rate`.
std::optional<absl::StatusOr<client::Array>> Preset(std::string_view text,
                                                    std::optional<double> sample_rate);

}  // namespace gpulane::cli
