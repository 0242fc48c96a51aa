// Rearranging and converting an array's elements on the host.
#pragma once

#include <cstdint>
#include <span>

#include "client/array.h"

namespace gpulane::client {

// `array` as another type. Floats become the nearest integer, ties to even, and NaN becomes 0.
// What the type cannot hold becomes its nearest limit. Adds to `clipped` how many of those there
// were, NaNs included.
absl::StatusOr<Array> ConvertTo(const Array& array, Dtype dtype, int64_t* clipped = nullptr);

// IEEE 754 binary16 to binary32, which is exact.
void WidenHalves(std::span<const uint16_t> halves, float* to);

// As numpy.take. `axis` and each of `positions` are in range.
absl::StatusOr<Array> Take(const Array& array, int axis, std::span<const int64_t> positions);

// As numpy.concatenate along the last axis, for one type and otherwise equal shapes.
absl::StatusOr<Array> JoinChannels(const Array& left, const Array& right);

}  // namespace gpulane::client
