#pragma once

#include <optional>

#include "gpu/array/array_spec.h"

namespace gpulane {

struct LinePass;

// The form that softmax, standardising, scaling to a norm and scaling to a range have in common:
//
//   u = x - centre(x), or the exponential of that
//   y = u / adjusted(total(term(u))) * gain + bias
//
// All but the division may be left out. Such chains are common enough to have compiled kernels.
struct Normalization {
  enum class Statistic : uint8_t { kNone, kSum, kMin, kMax };
  // The last is the square of x less its exact mean.
  enum class Term : uint8_t { kValue, kSquare, kMagnitude, kDeviation };

  struct Adjustment {
    enum class Kind : uint8_t { kAdd, kMultiply, kDivide, kAtLeast, kRoot };
    Kind kind;
    double number;

    bool operator==(const Adjustment&) const = default;
  };

  static constexpr int kMaxAdjustments = 4;
  static constexpr int kAbsent = -1;

  // Nothing unless the steps are just that.
  static std::optional<Normalization> Of(const LinePass& op);

  // With the input, the count of rows and their length taken from another form.
  static constexpr Normalization SoftmaxOfRows(const Normalization& like) {
    return {.layout = {like.layout.outer, like.layout.length, 1},
            .input = like.input,
            .centre = Statistic::kMax,
            .subtracts = true,
            .exponential = true};
  }

  bool operator==(const Normalization&) const = default;

  AxisLayout layout;
  // Positions among the pass's inputs. The last two have a number for each position in a line.
  int input = kAbsent;
  int gain = kAbsent;
  int bias = kAbsent;

  // A sum stands for the mean here. Deviations need that even if it is not subtracted.
  Statistic centre = Statistic::kNone;
  bool subtracts = false;
  bool exponential = false;

  Term term = Term::kValue;
  Statistic total = Statistic::kSum;
  // These two apply before the total is rounded to the result's type.
  double divisor = 1;
  bool root = false;

  // The last to apply comes first.
  Adjustment adjustments[kMaxAdjustments] = {};
  int adjustment_count = 0;
};

}  // namespace gpulane
