// Arrays written as plain numbers, for people who type JSON.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "gpu/array/dtype.h"
#include "gpulane/v1/array.pb.h"

namespace gpulane::server {

inline constexpr int kMaxPlainNumbers = 1 << 20;

// The type of `array`'s numbers when it names none: int64 or uint64 if all are whole, or float64.
DType WeakTypeOf(const v1::Array& array);

// Its numbers as elements of `dtype`. One that the type cannot hold is an error.
absl::StatusOr<std::string> PackNumbers(const v1::Array& array, DType dtype);

// The reverse.
void UnpackNumbers(const absl::Cord& elements, DType dtype, v1::Array& array);

}  // namespace gpulane::server
