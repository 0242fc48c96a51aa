// A filter is linear. So its state after a chunk of samples is the state that those leave from
// rest, plus a matrix times the state before them. That lets chunks run side by side.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gpu/ops/iir/recursion.h"

namespace gpulane {

// A chunk has 2^kChunkBits samples. 2^kGroupBits of those are a group, and so on upwards.
inline constexpr int kChunkBits = 9;
inline constexpr int kGroupBits = 4;

// The matrices for a chunk, for a group, and so on as far as a signal of `length` needs, one after
// another and each by rows. Nothing if working by them would give a relative error near
// `tolerance`, as it does for an unstable filter and for one whose state is far larger than its
// effect.
std::optional<std::vector<double>> TransitionsOf(const Recursion& filter, int64_t length,
                                                 double tolerance);

}  // namespace gpulane
