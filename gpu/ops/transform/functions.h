// The table of elementwise functions. A row is all that the daemon needs of one: its checks, its
// types and its code on both devices follow from it. proto/gpulane/v1/operations.proto says what
// each computes, and complex_functions.h has the arithmetic of those that take complex numbers.
#pragma once

#include <cmath>

#include "gpu/ops/transform/arithmetic.h"
#include "gpu/ops/transform/function_row.h"

namespace gpulane {

// The number in the contract, the name, how many operands, the type rule, the weight, and the
// arithmetic on the first operand x and the second a.
GPULANE_FUNCTION(1, "add", 2, kWrapping, kLight, x + a);
GPULANE_FUNCTION(2, "subtract", 2, kWrappingWithoutBool, kLight, x - a);
GPULANE_FUNCTION(3, "multiply", 2, kWrapping, kLight, (x * a));
GPULANE_FUNCTION(4, "divide", 2, kInFloats, kLight, x / a);
GPULANE_FUNCTION(5, "minimum", 2, kPicking, kLight, x < a || IsNan(x) ? x : a);
GPULANE_FUNCTION(6, "maximum", 2, kPicking, kLight, x > a || IsNan(x) ? x : a);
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
GPULANE_FUNCTION(24, "cos", 1, kInFloats, kHeavy, std::cos(x));
GPULANE_FUNCTION(25, "tan", 1, kInFloats, kHeavy, std::tan(x));
GPULANE_FUNCTION(26, "asin", 1, kInFloats, kHeavy, std::asin(x));
GPULANE_FUNCTION(27, "acos", 1, kInFloats, kHeavy, std::acos(x));
GPULANE_FUNCTION(28, "atan", 1, kInFloats, kHeavy, std::atan(x));
GPULANE_FUNCTION(29, "sinh", 1, kInFloats, kHeavy, std::sinh(x));
GPULANE_FUNCTION(30, "cosh", 1, kInFloats, kHeavy, std::cosh(x));
GPULANE_FUNCTION(31, "tanh", 1, kInFloats, kHeavy, std::tanh(x));
GPULANE_FUNCTION(32, "asinh", 1, kInFloats, kHeavy, std::asinh(x));
GPULANE_FUNCTION(33, "acosh", 1, kInFloats, kHeavy, std::acosh(x));
GPULANE_FUNCTION(34, "atanh", 1, kInFloats, kHeavy, std::atanh(x));
GPULANE_FUNCTION(35, "expm1", 1, kInFloats, kHeavy, std::expm1(x));
GPULANE_FUNCTION(36, "log1p", 1, kInFloats, kHeavy, std::log1p(x));
GPULANE_FUNCTION(37, "log2", 1, kInFloats, kHeavy, std::log2(x));
GPULANE_FUNCTION(38, "log10", 1, kInFloats, kHeavy, std::log10(x));
GPULANE_FUNCTION(39, "logaddexp", 2, kInFloats, kHeavy, LogAddExp(x, a));
GPULANE_FUNCTION(40, "hypot", 2, kInFloats, kHeavy, Hypotenuse(x, a));
GPULANE_FUNCTION(41, "reciprocal", 1, kInFloats, kHeavy, 1 / x);
GPULANE_FUNCTION(42, "copysign", 2, kInFloats, kHeavy, std::copysign(x, a));
GPULANE_FUNCTION(43, "nextafter", 2, kInFloats, kHeavy, std::nextafter(x, a));
GPULANE_FUNCTION(44, "pow", 2, kWrappingWithBoolAsInt8, kHeavy, Raised(x, a));
GPULANE_FUNCTION(45, "floor_divide", 2, kOrderedWithBoolAsInt8, kHeavy, DivideDown(x, a).quotient);
GPULANE_FUNCTION(46, "remainder", 2, kOrderedWithBoolAsInt8, kHeavy, DivideDown(x, a).remainder);
GPULANE_FUNCTION(47, "floor", 1, kRounding, kHeavy, std::floor(x));
GPULANE_FUNCTION(48, "ceil", 1, kRounding, kHeavy, std::ceil(x));
GPULANE_FUNCTION(49, "trunc", 1, kRounding, kHeavy, std::trunc(x));
GPULANE_FUNCTION(50, "round", 1, kRounding, kHeavy, std::rint(x));
GPULANE_FUNCTION(51, "sign", 1, kOrderedWithoutBool, kHeavy, Sign(x));
GPULANE_FUNCTION(52, "positive", 1, kWrappingWithoutBool, kHeavy, x);
GPULANE_FUNCTION(54, "real", 1, kWrapping, kHeavy, x);
GPULANE_FUNCTION(55, "imag", 1, kWrapping, kHeavy, decltype(x){0});
GPULANE_FUNCTION(56, "conj", 1, kWrappingWithBoolAsInt8, kHeavy, x);
GPULANE_FUNCTION(57, "isnan", 1, kPredicate, kHeavy, IsNan(x));
GPULANE_FUNCTION(58, "isinf", 1, kPredicate, kHeavy, IsInfinite(x));
GPULANE_FUNCTION(59, "isfinite", 1, kPredicate, kHeavy, !IsNan(x) && !IsInfinite(x));
GPULANE_FUNCTION(60, "signbit", 1, kPredicate, kHeavy, HasSignBit(x));
GPULANE_FUNCTION(61, "logical_and", 2, kLogical, kLight, (x & a));
GPULANE_FUNCTION(62, "logical_or", 2, kLogical, kLight, x | a);
GPULANE_FUNCTION(63, "logical_xor", 2, kLogical, kLight, x ^ a);
GPULANE_FUNCTION(64, "logical_not", 1, kLogical, kHeavy, x == 0);
GPULANE_FUNCTION(65, "bitwise_and", 2, kBitwise, kLight, (x & a));
GPULANE_FUNCTION(66, "bitwise_or", 2, kBitwise, kLight, x | a);
GPULANE_FUNCTION(67, "bitwise_xor", 2, kBitwise, kLight, x ^ a);
GPULANE_FUNCTION(69, "bitwise_left_shift", 2, kLeftShift, kHeavy, ShiftedLeft(x, a));
GPULANE_FUNCTION(70, "bitwise_right_shift", 2, kRightShift, kHeavy, ShiftedRight(x, a));

// These have no arithmetic here. program.cc makes each of them from other instructions.
GPULANE_COMPILED_FUNCTION(13, "where", 3, kChoice, kLight);
GPULANE_COMPILED_FUNCTION(20, "clip", 3, kPicking, kLight);
GPULANE_COMPILED_FUNCTION(21, "cast", 1, kCasting, kLight);
GPULANE_COMPILED_FUNCTION(53, "negative", 1, kWrappingWithoutBool, kLight);
GPULANE_COMPILED_FUNCTION(68, "bitwise_invert", 1, kBitwise, kLight);
GPULANE_COMPILED_FUNCTION(71, "astype", 1, kCasting, kLight);

}  // namespace gpulane
