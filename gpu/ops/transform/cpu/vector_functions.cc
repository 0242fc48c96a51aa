// Highway computes each function inside the range in which it is accurate, and the C library for
// the few numbers outside.
#include "gpu/ops/transform/cpu/vector_functions.h"

#include <cmath>
#include <limits>

#include "gpu/ops/transform/function.h"

// Highway includes this file again for each instruction set. These would add nothing.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX3 - 1))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/ops/transform/cpu/vector_functions.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// It has to follow.
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gpulane::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// It has neither of its ends.
struct Interval {
  double low;
  double high;
  // Whether the function is NaN beyond them.
  bool is_domain = false;
};

constexpr double kEndless = std::numeric_limits<double>::infinity();

// Computes in the type Wide, which is T or double.
template <typename Wide, typename T, typename OfVector>
void Apply(VectorBatch<T>& values, Interval interval, OfVector of_vector, T (*of_one)(T)) {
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
    // Some lose the sign of a zero.
    y = hn::IfThenElse(hn::Eq(x, y), x, y);
    hn::StoreU(hn::IfThenElse(inside, y, hn::IfThenElse(beyond, hn::NaN(d), x)), d, at);
    const auto left = hn::Not(hn::Or(hn::Or(inside, beyond), hn::IsNaN(x)));
    for (uint64_t lanes = hn::BitsFromMask(d, left); lanes != 0; lanes &= lanes - 1) {
      T& value = at[std::countr_zero(lanes)];
      value = of_one(value);
    }
  }
}

#define GPULANE_APPLY(Wide, name, Name, ...)                                              \
  case Function(#name).number():                                                          \
    Apply<Wide, T>(                                                                       \
        values, {__VA_ARGS__}, [](auto d, auto x) { return hn::Name(d, x); }, std::name); \
    return true

template <typename T>
bool ApplyFunction(int function, VectorBatch<T>& values) {
  constexpr double kFiniteExp = sizeof(T) == 4 ? 87 : 706;
  switch (function) {
    GPULANE_APPLY(T, exp, Exp, -kFiniteExp, kFiniteExp);
    GPULANE_APPLY(T, log, Log, 0, kEndless, true);
    GPULANE_APPLY(T, tanh, Tanh, -kEndless, kEndless);
    GPULANE_APPLY(double, log1p, Log1p, -1, kEndless, true);
    GPULANE_APPLY(double, asin, Asin, -1, 1, true);
    GPULANE_APPLY(double, acos, Acos, -1, 1, true);
    GPULANE_APPLY(double, atan, Atan, -kEndless, kEndless);
  }
  // Highway's results for these are nearly 4 ulp off, or miss values such as cos(0) and log2(8).
  // Rounded from doubles to floats, they are right.
  if constexpr (std::is_same_v<T, float>) {
    switch (function) {
      GPULANE_APPLY(double, sin, Sin, -39000, 39000);
      GPULANE_APPLY(double, cos, Cos, -39000, 39000);
      GPULANE_APPLY(double, sinh, Sinh, -kFiniteExp, kFiniteExp);
      GPULANE_APPLY(double, expm1, Expm1, -kFiniteExp, kFiniteExp);
      GPULANE_APPLY(double, log2, Log2, 0, kEndless, true);
      GPULANE_APPLY(double, log10, Log10, 0, kEndless, true);
      GPULANE_APPLY(double, asinh, Asinh, -kEndless, kEndless);
      GPULANE_APPLY(double, acosh, Acosh, 1, kEndless, true);
      GPULANE_APPLY(double, atanh, Atanh, -1, 1, true);
    }
  }
  return false;
}

#undef GPULANE_APPLY

}  // namespace gpulane::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpulane {

bool ApplyInVectors(int function, VectorBatch<float>& values) {
  HWY_EXPORT_T(OfFloats, ApplyFunction<float>);
  return HWY_DYNAMIC_DISPATCH_T(OfFloats)(function, values);
}

bool ApplyInVectors(int function, VectorBatch<double>& values) {
  HWY_EXPORT_T(OfDoubles, ApplyFunction<double>);
  return HWY_DYNAMIC_DISPATCH_T(OfDoubles)(function, values);
}

}  // namespace gpulane
#endif
