// What a scan reads, combines and writes, for both devices.
#pragma once

#include <cmath>
#include <limits>

#include "gpu/array/convert.h"
#include "gpu/ops/monoids.h"
#include "gpu/ops/scan/scan.h"

namespace gpulane {

// The least or the largest, where NaN wins.
template <typename T>
struct Extreme {
  using State = T;
  bool largest;
  T identity;

  GPULANE_HOST_DEVICE static State Of(T value) { return value; }
  GPULANE_HOST_DEVICE State Identity() const { return identity; }
  GPULANE_HOST_DEVICE State Combine(State a, State b) const {
    return (largest ? a > b : a < b) || IsNan(a) ? a : b;
  }
};

// Elements of type In enter the monoid as Number. With no Number, they are its states already.
template <typename In, typename Number, typename MonoidType, typename Out>
struct Scanner {
  using Input = In;
  using Output = Out;
  using Monoid = MonoidType;
  using State = Monoid::State;

  Monoid monoid;
  const In* input;
  Out* output;
  bool exclusive;

  GPULANE_HOST_DEVICE State Lift(In value) const {
    if constexpr (std::is_void_v<Number>) {
      return value;
    } else {
      return monoid.Of(Convert<Number>(value));
    }
  }

  // Takes `value` into `state`, and gives its output.
  GPULANE_HOST_DEVICE Out Advance(State& state, In value) const {
    const State before = state;
    state = monoid.Combine(before, Lift(value));
    return static_cast<Out>(exclusive ? before : state);
  }
};

template <typename T>
auto ExtremeScanner(const Scan& op, const T* input, void* output) {
  using Number = std::conditional_t<std::is_same_v<T, Bool>, uint8_t, T>;
  const bool largest = op.kind == Scan::Kind::kMax;
  Number identity;
  if constexpr (kIsInexact<T>) {
    identity = Convert<T>(largest ? -HUGE_VALF : HUGE_VALF);
  } else {
    using Limits = std::numeric_limits<std::conditional_t<std::is_same_v<T, Bool>, bool, T>>;
    identity = largest ? Limits::lowest() : Limits::max();
  }
  return Scanner<T, Number, Extreme<Number>, Number>{
      {largest, identity}, input, static_cast<Number*>(output), op.exclusive};
}

// Calls visit() with the Scanner for `op` on data of `dtype`.
template <typename Visitor>
decltype(auto) DispatchScanner(const Scan& op, DType dtype, const void* input, void* output,
                               Visitor visit) {
  // For a sum or a product, they have been widened.
  if (IsHalf(dtype) && !op.accumulates()) {
    return Dispatch<kHalves>(dtype, [&]<typename T>() {
      return visit(ExtremeScanner(op, static_cast<const T*>(input), output));
    });
  }
  return Dispatch<kRealsAndBool | kComplexNumbers>(dtype, [&]<typename T>() {
    using Number = Accumulator<T>;
    using Total = TotalBits<T>;
    const auto* elements = static_cast<const T*>(input);
    auto* totals = static_cast<Total*>(output);
    if constexpr (!kIsComplex<T>) {
      if (!op.accumulates()) return visit(ExtremeScanner(op, elements, output));
    }
    if (op.kind == Scan::Kind::kProd) {
      return visit(Scanner<T, Number, Product<Number>, Total>{{}, elements, totals, op.exclusive});
    }
    return visit(Scanner<T, Number, Sum<Number>, Total>{{}, elements, totals, op.exclusive});
  });
}

}  // namespace gpulane
