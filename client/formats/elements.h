// Rearranging and converting an array's elements on the host.
#pragma once

#include <cstdint>
#include <span>

#include "client/array.h"

namespace gpulane::client {

// `array` as another type. Floats become the nearest integer, ties to even, and NaN becomes 0.
// What the type cannot hold becomes its nearest limit. Adds to `clipped` how many of those there
// were, NaNs included. Complex numbers become only other complex numbers.
absl::StatusOr<Array> ConvertTo(const Array& array, Dtype dtype, int64_t* clipped = nullptr);

// Refuses complex numbers, and says how to make real ones.
absl::Status CheckReal(const Array& array);

// The same bytes, which are as many as that type and shape need.
Array Reinterpreted(const Array& array, Dtype dtype, Shape shape);

// As numpy.take. `axis` and each of `positions` are in range.
absl::StatusOr<Array> Take(const Array& array, int axis, std::span<const int64_t> positions);

// As numpy.concatenate along the last axis, for one type and otherwise equal shapes.
absl::StatusOr<Array> JoinChannels(const Array& left, const Array& right);

}  // namespace gpulane::client
