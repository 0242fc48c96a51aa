// What the functions in functions.h make of complex numbers. One that has no row here refuses them,
// unless it only picks or converts elements.
#pragma once

#include <numbers>

#include "gpu/ops/transform/complex_arithmetic.h"
#include "gpu/ops/transform/function.h"

namespace gpulane {

// Specialized by the function's number.
template <int kNumber>
struct ComplexRow {};

template <int kNumber>
concept HasComplexRow = requires(Complex<float> x) { ComplexRow<kNumber>::Of(x, x); };

#define GPULANE_COMPLEX_FUNCTION(name, ...)                                           \
  template <>                                                                         \
  struct ComplexRow<Function(name).number()> {                                        \
    template <typename T>                                                             \
    GPULANE_HOST_DEVICE static auto Of(Complex<T> x, [[maybe_unused]] Complex<T> a) { \
      return __VA_ARGS__;                                                             \
    }                                                                                 \
  }

// The name, and the arithmetic on the first operand x and the second a, whose parts are of type T.
// It gives a complex number, a real one or a bool.
GPULANE_COMPLEX_FUNCTION("add", x + a);
GPULANE_COMPLEX_FUNCTION("subtract", x - a);
GPULANE_COMPLEX_FUNCTION("multiply", Times(x, a));
GPULANE_COMPLEX_FUNCTION("divide", Over(x, a));
GPULANE_COMPLEX_FUNCTION("equal", x == a);
GPULANE_COMPLEX_FUNCTION("not_equal", !(x == a));
GPULANE_COMPLEX_FUNCTION("abs", Hypotenuse(x.real, x.imaginary));
GPULANE_COMPLEX_FUNCTION("negate", -x);
GPULANE_COMPLEX_FUNCTION("negative", -x);
GPULANE_COMPLEX_FUNCTION("positive", x);
GPULANE_COMPLEX_FUNCTION("square", Times(x, x));
GPULANE_COMPLEX_FUNCTION("reciprocal", Over({1, 0}, x));
GPULANE_COMPLEX_FUNCTION("pow", ComplexPower(x, a));
GPULANE_COMPLEX_FUNCTION("sqrt", ComplexRoot(x));
GPULANE_COMPLEX_FUNCTION("exp", GPULANE_FROM_LIBRARY(exp, x));
GPULANE_COMPLEX_FUNCTION("expm1", ExpMinusOne(x));
GPULANE_COMPLEX_FUNCTION("log", ComplexLog(x));
GPULANE_COMPLEX_FUNCTION("log1p", LogOfOnePlus(x));
GPULANE_COMPLEX_FUNCTION("log2", Scaled(ComplexLog(x), T{std::numbers::log2e_v<T>}));
GPULANE_COMPLEX_FUNCTION("log10", Scaled(ComplexLog(x), T{std::numbers::log10e_v<T>}));
GPULANE_COMPLEX_FUNCTION("sin", GPULANE_FROM_LIBRARY(sin, x));
GPULANE_COMPLEX_FUNCTION("cos", GPULANE_FROM_LIBRARY(cos, x));
GPULANE_COMPLEX_FUNCTION("tan", ComplexTan(x));
GPULANE_COMPLEX_FUNCTION("asin", GPULANE_FROM_LIBRARY(asin, x));
GPULANE_COMPLEX_FUNCTION("acos", GPULANE_FROM_LIBRARY(acos, x));
GPULANE_COMPLEX_FUNCTION("atan", GPULANE_FROM_LIBRARY(atan, x));
GPULANE_COMPLEX_FUNCTION("sinh", GPULANE_FROM_LIBRARY(sinh, x));
GPULANE_COMPLEX_FUNCTION("cosh", GPULANE_FROM_LIBRARY(cosh, x));
GPULANE_COMPLEX_FUNCTION("tanh", ComplexTanh(x));
GPULANE_COMPLEX_FUNCTION("asinh", GPULANE_FROM_LIBRARY(asinh, x));
GPULANE_COMPLEX_FUNCTION("acosh", ComplexAcosh(x));
GPULANE_COMPLEX_FUNCTION("atanh", GPULANE_FROM_LIBRARY(atanh, x));
GPULANE_COMPLEX_FUNCTION("round", Complex<T>{std::rint(x.real), std::rint(x.imaginary)});
GPULANE_COMPLEX_FUNCTION("sign", Direction(x));
GPULANE_COMPLEX_FUNCTION("real", x.real);
GPULANE_COMPLEX_FUNCTION("imag", x.imaginary);
GPULANE_COMPLEX_FUNCTION("conj", x.Conjugate());
GPULANE_COMPLEX_FUNCTION("isnan", IsNan(x));
GPULANE_COMPLEX_FUNCTION("isinf", IsInfinite(x));
GPULANE_COMPLEX_FUNCTION("isfinite", !IsNan(x) && !IsInfinite(x));

}  // namespace gpulane
