// Reads one quantile off a sorted line, on both devices.
#pragma once

#include <cmath>
#include <limits>

#include "gpu/array/convert.h"
#include "gpu/array/rounded_product.h"
#include "gpu/ops/quantile/quantile.h"

namespace gpulane {

// Result is T, or for a rule that interpolates integers, double.
template <typename T, typename Result>
struct QuantilePicker {
  using Rule = PickQuantiles::Rule;

  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const T* line = sorted + layout.LineStart(index % layout.lines());
    const int64_t count = CountIn(line);
    if (count == 0 || (count < layout.length && !skip_nan)) {
      results[index] = Convert<Result>(std::numeric_limits<double>::quiet_NaN());
      return;
    }
    const double position =
        RoundedProduct(static_cast<double>(count - 1), fractions[index / layout.lines()]);
    const double below = rule == Rule::kNearest  ? std::rint(position)
                         : rule == Rule::kHigher ? std::ceil(position)
                                                 : std::floor(position);
    const T* const element = line + static_cast<int64_t>(below) * layout.inner;
    results[index] = Convert<Result>(*element);
    if constexpr (std::is_floating_point_v<Result>) {
      if (!PickQuantiles::Interpolates(rule) || position == below) return;
      const auto next = Convert<Result>(element[layout.inner]);
      results[index] =
          rule == Rule::kMedian
              ? (results[index] + next) / 2
              : static_cast<Result>(
                    Between(results[index], next, rule == Rule::kLinear ? position - below : 0.5));
    }
  }

  // Of the elements that are not NaN, which come first.
  GPULANE_HOST_DEVICE int64_t CountIn(const T* line) const {
    int64_t count = layout.length;
    if (count == 0 || !IsNan(line[(count - 1) * layout.inner])) return count;
    for (int64_t first = 0; first < count;) {
      const int64_t middle = (first + count) / 2;
      IsNan(line[middle * layout.inner]) ? count = middle : first = middle + 1;
    }
    return count;
  }

  // From the nearer end, as NumPy does it. Unlike there, an infinity beside a number gives itself.
  GPULANE_HOST_DEVICE static double Between(double a, double b, double share) {
    const double distance = b - a;
    if (!std::isfinite(distance)) return RoundedProduct(a, 1 - share) + RoundedProduct(b, share);
    return share < 0.5 ? a + RoundedProduct(distance, share)
                       : b - RoundedProduct(distance, 1 - share);
  }

  const T* sorted;
  AxisLayout layout;
  const double* fractions;
  Result* results;
  Rule rule;
  bool skip_nan;
};

// `Context` is a device's, and has a ForEachIndex().
template <typename Context>
absl::Status RunOn(const Context& context, const PickQuantiles& op, const KernelArgs& args) {
  const View& sorted = args.operands[0];
  const View& result = args.results[0];
  return Dispatch(sorted.spec.dtype, [&]<typename T>() {
    const auto run = [&]<typename Result>(Result* results) {
      return ForEachIndex(
          context, result.spec.count(),
          QuantilePicker<T, Result>{sorted.as<T>(), LayoutAround(sorted.spec, op.axis),
                                    args.operands[1].as<double>(), results, op.rule, op.skip_nan});
    };
    return result.spec.dtype == sorted.spec.dtype ? run(result.as<T>()) : run(result.as<double>());
  });
}

}  // namespace gpulane
