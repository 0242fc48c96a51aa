// The table of elementwise functions. A row is all that the daemon needs of one: its checks, its
// types and its code on both devices follow from it. proto/gpulane/v1/operations.proto says what
// each computes.
#pragma once

#include <cmath>
#include <type_traits>

#include "gpu/array/convert.h"
#include "gpu/ops/transform/function_row.h"

namespace gpulane {

template <typename T>
GPULANE_HOST_DEVICE T Magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(x);
  } else if constexpr (std::is_signed_v<T>) {
    // The lowest integer wraps.
    return x < 0 ? static_cast<T>(0 - static_cast<Unsigned<sizeof(T)>>(x)) : x;
  } else {
    return x;
  }
}

// The number in the contract, the name, how many operands, the type rule, the weight, and the
// arithmetic on the first operand x and the second a.
GPULANE_FUNCTION(1, "add", 2, kWrapping, kLight, x + a);
GPULANE_FUNCTION(2, "subtract", 2, kWrappingWithoutBool, kLight, x - a);
GPULANE_FUNCTION(3, "multiply", 2, kWrapping, kLight, (x * a));
GPULANE_FUNCTION(4, "divide", 2, kInFloats, kLight, x / a);
GPULANE_FUNCTION(5, "minimum", 2, kOrdered, kLight, x < a || IsNan(x) ? x : a);
GPULANE_FUNCTION(6, "maximum", 2, kOrdered, kLight, x > a || IsNan(x) ? x : a);
GPULANE_FUNCTION(7, "equal", 2, kEquality, kLight, x == a);
GPULANE_FUNCTION(8, "not_equal", 2, kEquality, kLight, x != a);
GPULANE_FUNCTION(9, "less", 2, kComparison, kLight, x < a);
GPULANE_FUNCTION(10, "less_equal", 2, kComparison, kLight, x <= a);
GPULANE_FUNCTION(11, "greater", 2, kComparison, kLight, x > a);
GPULANE_FUNCTION(12, "greater_equal", 2, kComparison, kLight, x >= a);
GPULANE_FUNCTION(14, "abs", 1, kOrdered, kLight, Magnitude(x));
GPULANE_FUNCTION(15, "negate", 1, kWrappingWithoutBool, kLight, -x);
GPULANE_FUNCTION(16, "square", 1, kWrappingWithBoolAsInt8, kLight, (x * x));
GPULANE_FUNCTION(17, "sqrt", 1, kInFloats, kLight, std::sqrt(x));
GPULANE_FUNCTION(18, "exp", 1, kInFloats, kLight, std::exp(x));
GPULANE_FUNCTION(19, "log", 1, kInFloats, kLight, std::log(x));
GPULANE_FUNCTION(22, "sin", 1, kInFloats, kHeavy, std::sin(x));
GPULANE_FUNCTION(23, "atan2", 2, kInFloats, kHeavy, std::atan2(x, a));

// These have no arithmetic here. program.cc makes each of them from other instructions.
GPULANE_COMPILED_FUNCTION(13, "where", 3, kChoice);
GPULANE_COMPILED_FUNCTION(20, "clip", 3, kOrdered);
GPULANE_COMPILED_FUNCTION(21, "cast", 1, kOrdered);

}  // namespace gpulane
