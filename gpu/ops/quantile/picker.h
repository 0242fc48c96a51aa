// What all ways to find quantiles share, on both devices. They find the keys of the elements at two
// neighbouring ranks of a line, and this makes the result of those.
#pragma once

#include <cmath>
#include <limits>

#include "gpu/array/convert.h"
#include "gpu/array/divisor.h"
#include "gpu/array/rounded_product.h"
#include "gpu/ops/quantile/quantile.h"

namespace gpulane {

// It knows only the size of the elements when it is compiled, so four kernels serve all types.
template <typename Element>
class QuantilePicker {
 public:
  using Bits = Element;
  // They order as the elements do, with -0.0 before 0.0. A NaN has none.
  using Key = Unsigned<std::max<int>(sizeof(Bits), 4)>;
  using Rule = Quantiles::Rule;

  static constexpr Key kLastKey = std::numeric_limits<Key>::max();

  // In a sorted line. The two are the same unless the quantile lies between them.
  struct Ranks {
    int64_t lower;
    int64_t upper;
  };

  QuantilePicker(const Quantiles& op, const KernelArgs& args)
      : layout(LayoutAround(args.operands[0].spec, op.axis)),
        quantiles(static_cast<int>(args.operands[1].spec.count())),
        input_(args.operands[0].as<Bits>()),
        inner_(layout.inner),
        fractions_(args.operands[1].as<double>()),
        results_(args.results[0].data),
        rule_(op.rule),
        skip_nan_(op.skip_nan),
        kind_(InfoOf(args.operands[0].spec.dtype).kind),
        doubles_(args.results[0].spec.dtype == DType::kFloat64) {
    const DType dtype = args.operands[0].spec.dtype;
    if (IsUnsigned(dtype)) flip_ = 0;
    if (!IsInexact(dtype)) return;
    flip_of_negatives_ = kTop - 1;
    ConvertAll(DType::kFloat32, &kInfinity, dtype, &infinity_, 1);
  }

  // Its elements are layout.inner apart.
  GPULANE_HOST_DEVICE const Bits* Line(int64_t line) const {
    const int64_t column = inner_.Split(line);
    return input_ + line * layout.length * layout.inner + column;
  }

  GPULANE_HOST_DEVICE bool IsNan(Bits bits) const { return (bits & (kTop - 1)) > infinity_; }
  GPULANE_HOST_DEVICE Key KeyOf(Bits bits) const { return static_cast<Bits>(Turned(bits) ^ flip_); }
  GPULANE_HOST_DEVICE Key KeyOrLast(Bits bits) const {
    return IsNan(bits) ? kLastKey : KeyOf(bits);
  }

  // `count` is of the line's elements that are not NaN. With none, both ranks are 0.
  GPULANE_HOST_DEVICE Ranks RanksOf(int quantile, int64_t count) const {
    const double position = PositionOf(quantile, count);
    const double below = rule_ == Rule::kNearest  ? std::rint(position)
                         : rule_ == Rule::kHigher ? std::ceil(position)
                                                  : std::floor(position);
    const auto lower = static_cast<int64_t>(below);
    return {lower, lower + (Quantiles::Interpolates(rule_) && position != below ? 1 : 0)};
  }

  // Takes the keys at those ranks.
  GPULANE_HOST_DEVICE void Write(int quantile, int64_t line, int64_t count, Key lower,
                                 Key upper) const {
    const int64_t index = quantile * layout.lines() + line;
    const bool nan = count == 0 || (count < layout.length && !skip_nan_);
    if (!Quantiles::Interpolates(rule_)) {
      static_cast<Bits*>(results_)[index] = nan ? infinity_ | infinity_ >> 1 : BitsOf(lower);
      return;
    }
    const double position = PositionOf(quantile, count);
    const double share = position - std::floor(position);
    const double a = nan ? std::numeric_limits<double>::quiet_NaN() : NumberOf(lower);
    if (doubles_) {
      static_cast<double*>(results_)[index] = Interpolate<double>(a, NumberOf(upper), share);
    } else {
      static_cast<float*>(results_)[index] = Interpolate<float>(a, NumberOf(upper), share);
    }
  }

  // For one result, if the lines are sorted with NaN last.
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t line = index % layout.lines();
    const auto quantile = static_cast<int>(index / layout.lines());
    const Bits* const sorted = Line(line);
    int64_t count = layout.length;
    for (int64_t first = 0; first < count;) {
      const int64_t middle = (first + count) / 2;
      IsNan(sorted[middle * layout.inner]) ? count = middle : first = middle + 1;
    }
    const auto key = [&](int64_t rank) {
      return count > 0 ? KeyOf(sorted[rank * layout.inner]) : 0;
    };
    const Ranks ranks = RanksOf(quantile, count);
    Write(quantile, line, count, key(ranks.lower), key(ranks.upper));
  }

  AxisLayout layout;
  int quantiles;

 private:
  static constexpr Bits kTop = Bits{1} << (8 * sizeof(Bits) - 1);
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  GPULANE_HOST_DEVICE Bits Turned(Bits bits) const {
    return bits ^ (bits >= kTop ? flip_of_negatives_ : 0);
  }
  GPULANE_HOST_DEVICE Bits BitsOf(Key key) const { return Turned(key ^ flip_); }

  GPULANE_HOST_DEVICE double NumberOf(Key key) const {
    const Bits bits = BitsOf(key);
    if (kind_ == TypeKind::kUnsigned) return bits;
    if constexpr (sizeof(Bits) == 2) {
      if (kind_ == TypeKind::kFloat16) return Float16{bits};
      if (kind_ == TypeKind::kBfloat16) return Bfloat16{bits};
    } else if constexpr (sizeof(Bits) > 2) {
      using Float = std::conditional_t<sizeof(Bits) == 4, float, double>;
      if (kind_ == TypeKind::kFloat) return std::bit_cast<Float>(bits);
    }
    return static_cast<std::make_signed_t<Bits>>(bits);
  }

  GPULANE_HOST_DEVICE double PositionOf(int quantile, int64_t count) const {
    return RoundedProduct(static_cast<double>(count > 0 ? count - 1 : 0), fractions_[quantile]);
  }

  // From the nearer end, as NumPy does it. Unlike there, an infinity beside a number gives itself.
  template <typename Result>
  GPULANE_HOST_DEVICE Result Interpolate(double a, double b, double share) const {
    if (share == 0) return static_cast<Result>(a);
    if (rule_ == Rule::kMedian) return (static_cast<Result>(a) + static_cast<Result>(b)) / 2;
    if (rule_ == Rule::kMidpoint) share = 0.5;
    const double distance = b - a;
    return static_cast<Result>(!std::isfinite(distance)
                                   ? RoundedProduct(a, 1 - share) + RoundedProduct(b, share)
                               : share < 0.5 ? a + RoundedProduct(distance, share)
                                             : b - RoundedProduct(distance, 1 - share));
  }

  const Bits* input_;
  Divisor inner_;
  const double* fractions_;
  void* results_;
  Rule rule_;
  bool skip_nan_;
  TypeKind kind_;
  bool doubles_;
  Bits flip_ = kTop;
  Bits flip_of_negatives_ = 0;
  // For integers, more than any magnitude.
  Bits infinity_ = kTop;
};

// Calls visit() with the QuantilePicker of one launch.
template <typename Visitor>
absl::Status DispatchPicker(const Quantiles& op, const KernelArgs& args, Visitor visit) {
  return Dispatch<kOrderedTypes>(args.operands[0].spec.dtype, [&]<typename T>() {
    return visit(QuantilePicker<Unsigned<sizeof(T)>>(op, args));
  });
}

}  // namespace gpulane
