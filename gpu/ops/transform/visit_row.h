// From a function's number to its row of the table, by bisection. nvcc would make a switch into a
// chain of comparisons, which for a short function takes longer than the arithmetic.
#pragma once

#include <array>
#include <utility>

#include "gpu/ops/transform/functions.h"

namespace gpulane {

// The numbers of the functions for which Among::Has(their FunctionInfo), in their order.
template <typename Among>
struct ChosenFunctions {
  static constexpr auto kHas = []<int... kNumber>(std::integer_sequence<int, kNumber...>) {
    return std::array{Among::Has(FunctionRow<kNumber>::kInfo)...};
  }(std::make_integer_sequence<int, kFunctionNumbers>());

  static constexpr int Count() {
    int count = 0;
    for (const bool has : kHas) count += has ? 1 : 0;
    return count;
  }

  static constexpr int NumberAt(int position) {
    int number = 0;
    while (!kHas[number] || position-- > 0) ++number;
    return number;
  }

  static constexpr int kCount = Count();
  template <int kPosition>
  static constexpr int kNumber = NumberAt(kPosition);
};

// Calls visit(row) for `function`, which has to be among those.
template <typename Among, int kBegin = 0, int kEnd = ChosenFunctions<Among>::kCount,
          typename Visitor>
GPULANE_HOST_DEVICE void VisitRow(int function, Visitor visit) {
  using Chosen = ChosenFunctions<Among>;
  constexpr int kMiddle = (kBegin + kEnd) / 2;
  if constexpr (kEnd == kBegin) {
    __builtin_unreachable();
  } else if constexpr (kEnd - kBegin == 1) {
    visit(FunctionRow<Chosen::template kNumber<kBegin>>());
  } else if (function < Chosen::template kNumber<kMiddle>) {
    VisitRow<Among, kBegin, kMiddle>(function, visit);
  } else {
    VisitRow<Among, kMiddle, kEnd>(function, visit);
  }
}

}  // namespace gpulane
