#pragma once

#include <cstdint>
#include <vector>

#include "client/cli/design/band.h"
#include "client/cli/design/windows.h"

namespace gpulane::cli {

// The most that the client designs, for a filter or a window.
inline constexpr int kMaxTaps = 1 << 24;

// As scipy.signal.firwin.
std::vector<double> WindowedSinc(Band band, int64_t count, const Window& window);

// The filter of scipy.signal.resample_poly, for a ratio in its lowest terms.
absl::StatusOr<std::vector<double>> ResamplingTaps(int64_t up, int64_t down);

}  // namespace gpulane::cli
