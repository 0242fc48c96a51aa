// Highway computes each function inside the range in which it is accurate, and the C library for
// the few numbers outside.
#include "gpu/ops/transform/cpu/vector_functions.h"

#include <bit>
#include <cmath>
#include <limits>

#include "gpu/ops/transform/function.h"

// Highway includes this file again for each instruction set. Only SSE2, AVX2 and the first AVX-512
// are worth it.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX3 - 1))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/ops/transform/cpu/vector_functions.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// The functions have to come after that.
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gpulane::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

struct OpenInterval {
  double low;
  double high;
  // Whether the function is NaN beyond them.
  bool is_domain = false;
};

constexpr double kEndless = std::numeric_limits<double>::infinity();

// Computes in the type Wide, which is T or double.
template <typename Wide, typename T, typename OfVector>
void Apply(VectorBatch<T>& values, OpenInterval interval, OfVector of_vector, T (*of_one)(T)) {
  const hn::ScalableTag<Wide> wide;
  const hn::Rebind<T, decltype(wide)> d;
  const auto low = hn::Set(d, static_cast<T>(interval.low));
  const auto high = hn::Set(d, static_cast<T>(interval.high));
  for (T* at = values.data(); at != values.data() + kVectorBatch; at += hn::Lanes(d)) {
    const auto x = hn::LoadU(d, at);
    const auto inside = hn::And(hn::Lt(low, x), hn::Lt(x, high));
    const auto beyond =
        hn::And(hn::Or(hn::Lt(x, low), hn::Lt(high, x)), hn::SetMask(d, interval.is_domain));
    auto y = x;
    if constexpr (std::is_same_v<Wide, T>) {
      y = of_vector(d, x);
    } else {
      y = hn::DemoteTo(d, of_vector(wide, hn::PromoteTo(wide, x)));
    }
    // Some of Highway's functions lose the sign of a zero.
    y = hn::IfThenElse(hn::Eq(x, y), x, y);
    hn::StoreU(hn::IfThenElse(inside, y, hn::IfThenElse(beyond, hn::NaN(d), x)), d, at);
    const auto left = hn::Not(hn::Or(hn::Or(inside, beyond), hn::IsNaN(x)));
    for (uint64_t lanes = hn::BitsFromMask(d, left); lanes != 0; lanes &= lanes - 1) {
      T& value = at[std::countr_zero(lanes)];
      value = of_one(value);
    }
  }
}

// of_vectors(d, x, a, ordinary) also tells for which lanes its result holds.
template <typename T, typename OfVectors>
void ApplyToPairs(VectorBatch<T>& values, const VectorBatch<T>& others, OfVectors of_vectors,
                  T (*of_one)(T, T)) {
  const hn::ScalableTag<T> d;
  for (size_t at = 0; at < kVectorBatch; at += hn::Lanes(d)) {
    const auto x = hn::LoadU(d, &values[at]);
    auto ordinary = hn::MaskFalse(d);
    const auto y = of_vectors(d, x, hn::LoadU(d, &others[at]), ordinary);
    hn::StoreU(hn::IfThenElse(ordinary, y, x), d, &values[at]);
    for (uint64_t lanes = hn::BitsFromMask(d, hn::Not(ordinary)); lanes != 0; lanes &= lanes - 1) {
      const size_t i = at + std::countr_zero(lanes);
      values[i] = of_one(values[i], others[i]);
    }
  }
}

template <typename T>
void ApplyAtan2(VectorBatch<T>& values, const VectorBatch<T>& others) {
  const auto angle = [](auto d, auto y, auto x, auto& ordinary) {
    // Zeros, infinities and NaNs have rules of their own.
    const auto slope = hn::Div(y, x);
    ordinary = hn::And(hn::IsFinite(slope), hn::Ne(slope, hn::Zero(d)));
    return hn::Atan2(d, y, x);
  };
  ApplyToPairs<T>(values, others, angle, std::atan2);
}

template <typename T>
void ApplyHypot(VectorBatch<T>& values, const VectorBatch<T>& others) {
  const auto length = [](auto d, auto x, auto y, auto& ordinary) {
    // Below this, the squares have lost digits.
    constexpr T kLeast = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
    const auto squares = hn::MulAdd(x, x, hn::Mul(y, y));
    ordinary = hn::And(hn::IsFinite(squares), hn::Gt(squares, hn::Set(d, kLeast)));
    return hn::Sqrt(squares);
  };
  ApplyToPairs<T>(values, others, length, Hypotenuse<T>);
}

template <typename D, typename V>
HWY_INLINE V Cosh(D d, V x) {
  const V grown = hn::Exp(d, hn::Abs(x));
  return hn::Mul(hn::Set(d, 0.5), hn::Add(grown, hn::Div(hn::Set(d, 1), grown)));
}

#define GPULANE_APPLY(Wide, name, of_x, ...)                                               \
  case Function(#name).number():                                                           \
    Apply<Wide, T>(values, {__VA_ARGS__}, [](auto d, auto x) { return of_x; }, std::name); \
    return true

template <typename T>
bool ApplyFunction(int function, VectorBatch<T>& values, const VectorBatch<T>& others) {
  constexpr double kFiniteExp = sizeof(T) == 4 ? 87 : 706;
  constexpr double kFiniteSquare = sizeof(T) == 4 ? 1e18 : 1e150;
  constexpr double kReducible = 39000;
  switch (function) {
    GPULANE_APPLY(T, exp, hn::Exp(d, x), -kFiniteExp, kFiniteExp);
    GPULANE_APPLY(T, log, hn::Log(d, x), 0, kEndless, true);
    GPULANE_APPLY(T, log1p, hn::Log1p(d, x), -1, kEndless, true);
    GPULANE_APPLY(T, asin, hn::Asin(d, x), -1, 1, true);
    GPULANE_APPLY(T, acos, hn::Acos(d, x), -1, 1, true);
    GPULANE_APPLY(T, atan, hn::Atan(d, x), -kEndless, kEndless);
    GPULANE_APPLY(T, cosh, Cosh(d, x), -kFiniteExp, kFiniteExp);
    GPULANE_APPLY(T, tanh, hn::Tanh(d, x), -kEndless, kEndless);
    GPULANE_APPLY(T, asinh, hn::Asinh(d, x), -kFiniteSquare, kFiniteSquare);
    GPULANE_APPLY(T, acosh, hn::Acosh(d, x), 1, kFiniteSquare);
    GPULANE_APPLY(T, atanh, hn::Atanh(d, x), -1, 1, true);
    case Function("atan2").number(): ApplyAtan2(values, others); return true;
    case Function("hypot").number(): ApplyHypot(values, others); return true;
    default: break;
  }
  // Highway's results for these are nearly 4 ulp off, or miss values such as cos(0) and log2(8).
  // Rounded from doubles to floats, they are right.
  if constexpr (std::is_same_v<T, float>) {
    switch (function) {
      GPULANE_APPLY(double, sin, hn::Sin(d, x), -kReducible, kReducible);
      GPULANE_APPLY(double, cos, hn::Cos(d, x), -kReducible, kReducible);
      GPULANE_APPLY(double, tan, hn::Div(hn::Sin(d, x), hn::Cos(d, x)), -kReducible, kReducible);
      GPULANE_APPLY(double, sinh, hn::Sinh(d, x), -kFiniteExp, kFiniteExp);
      GPULANE_APPLY(double, expm1, hn::Expm1(d, x), -kFiniteExp, kFiniteExp);
      GPULANE_APPLY(double, log2, hn::Log2(d, x), 0, kEndless, true);
      GPULANE_APPLY(double, log10, hn::Log10(d, x), 0, kEndless, true);
      default: break;
    }
  }
  return false;
}

#undef GPULANE_APPLY

}  // namespace gpulane::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpulane {

bool ApplyInVectors(int function, VectorBatch<float>& values, const VectorBatch<float>& others) {
  HWY_EXPORT_T(OfFloats, ApplyFunction<float>);
  return HWY_DYNAMIC_DISPATCH_T(OfFloats)(function, values, others);
}

bool ApplyInVectors(int function, VectorBatch<double>& values, const VectorBatch<double>& others) {
  HWY_EXPORT_T(OfDoubles, ApplyFunction<double>);
  return HWY_DYNAMIC_DISPATCH_T(OfDoubles)(function, values, others);
}

}  // namespace gpulane
#endif
