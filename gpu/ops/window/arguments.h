// Checks of the arguments that several windowed operations take.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "gpu/array/dtype.h"
#include "gpu/ops/window/boundary.h"

namespace gpulane {

// The number that stands for the zeros of Boundary::kZero, as the bits of an element. Those past 64
// are an imaginary part of 0.
absl::StatusOr<uint64_t> BitsOfConstant(double constant, Boundary boundary, DType dtype);

// One number for each of `axes`, from a list with that many, one for all, or none for zeros.
absl::StatusOr<std::vector<int64_t>> OneForEachAxis(std::string_view field,
                                                    std::span<const int64_t> given, size_t axes);

// Where a window of `taps` begins, from its output's position, if it begins at `centred` and is
// then moved back by `origin`.
absl::StatusOr<int64_t> ShiftedWindow(int64_t centred, int64_t origin, int64_t taps);

// Only Boundary::kZero can extend an empty axis.
absl::Status CheckExtensible(int64_t length, int64_t outputs, Boundary boundary);

}  // namespace gpulane
