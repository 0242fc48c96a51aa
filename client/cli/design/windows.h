// The windows of scipy.signal.windows.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gpulane::cli {

inline constexpr std::string_view kWindowList =
    "hann, hamming, blackman, blackmanharris, flattop, bartlett, boxcar, tukey:ALPHA or "
    "kaiser:BETA";

// The weight at a position from -1 to 1.
using Window = std::function<double(double)>;

Window Hamming();
Window Kaiser(double beta);

// The one of kWindowList that `text` names, or nothing if it names none.
std::optional<absl::StatusOr<Window>> NamedWindow(std::string_view text);

// With both ends, for a filter.
std::vector<double> SymmetricWeights(const Window& window, int64_t length);

// Without the last end, for a spectrum.
std::vector<double> PeriodicWeights(const Window& window, int64_t length);

}  // namespace gpulane::cli
