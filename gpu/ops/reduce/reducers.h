// The pieces of which every reduction is made, for both devices:
//
//   a monoid   as in gpu/ops/monoids.h;
//   a load     makes the State of the element at `offset`, which is `position` along the axis and
//              counts towards result `output`;
//   a finish   writes result `output` from its State.
#pragma once

#include <cmath>
#include <limits>

#include "base/status_macros.h"
#include "gpu/array/order_key.h"
#include "gpu/ops/monoids.h"
#include "gpu/ops/reduce/reduce.h"

namespace gpulane {

template <typename Number>
struct CountedSum {
  struct State {
    Number sum;
    int64_t count;
  };
  GPULANE_HOST_DEVICE static State Identity() { return {}; }
  GPULANE_HOST_DEVICE static State Combine(State a, State b) {
    return {a.sum + b.sum, a.count + b.count};
  }
};

// The least key, and of a tie the first.
struct Least {
  static constexpr int64_t kNowhere = std::numeric_limits<int64_t>::max();
  struct State {
    uint64_t key;
    int64_t position;
  };
  GPULANE_HOST_DEVICE static State Identity() { return {~uint64_t{0}, kNowhere}; }
  GPULANE_HOST_DEVICE static State Combine(State a, State b) {
    return b.key < a.key || (b.key == a.key && b.position < a.position) ? b : a;
  }
};

// No State for elements of this type is larger.
inline int MaxStateBytes(DType dtype) {
  return IsComplex(dtype) ? sizeof(CountedSum<Complex<double>>::State) : sizeof(Least::State);
}

template <typename T>
struct Elements {
  const T* data;
  bool skip_nan;

  GPULANE_HOST_DEVICE bool Skips(T value) const { return skip_nan && IsNan(value); }
};

template <typename State>
struct LoadState {
  const State* states;
  GPULANE_HOST_DEVICE State operator()(int64_t offset, int64_t, int64_t) const {
    return states[offset];
  }
};

template <typename T, typename Monoid>
struct LoadValue {
  Elements<T> input;
  GPULANE_HOST_DEVICE Monoid::State operator()(int64_t offset, int64_t, int64_t) const {
    const T value = input.data[offset];
    return input.Skips(value) ? Monoid::Identity() : Monoid::Of(Convert<Accumulator<T>>(value));
  }
};

template <typename T>
struct LoadProduct {
  Elements<T> input;
  const T* other;
  GPULANE_HOST_DEVICE Accumulator<T> operator()(int64_t offset, int64_t, int64_t) const {
    const T a = input.data[offset];
    const T b = other[offset];
    if (input.Skips(a) || input.Skips(b)) return {};
    return Convert<Accumulator<T>>(a) * Convert<Accumulator<T>>(b);
  }
};

template <typename T>
struct LoadNonzero {
  Elements<T> input;
  GPULANE_HOST_DEVICE uint64_t operator()(int64_t offset, int64_t, int64_t) const {
    const T value = input.data[offset];
    return !(value == T{}) && !input.Skips(value) ? 1 : 0;
  }
};

// The element or, given the means, its squared deviation.
template <typename T>
struct LoadMoment {
  Elements<T> input;
  const DoubleOf<T>* means = nullptr;
  using Monoid = CountedSum<DoubleOf<T>>;
  GPULANE_HOST_DEVICE Monoid::State operator()(int64_t offset, int64_t, int64_t output) const {
    const T value = input.data[offset];
    auto term = Convert<DoubleOf<T>>(value);
    if (means != nullptr) term = Squared(term - means[output]);
    return input.Skips(value) ? Monoid::Identity() : typename Monoid::State{term, 1};
  }

  GPULANE_HOST_DEVICE static double Squared(double x) { return x * x; }
  GPULANE_HOST_DEVICE static Complex<double> Squared(Complex<double> x) {
    return {Squared(x.real) + Squared(x.imaginary), 0};
  }
};

template <typename T>
struct LoadKey {
  Elements<T> input;
  bool largest;
  GPULANE_HOST_DEVICE Least::State operator()(int64_t offset, int64_t position, int64_t) const {
    const T value = input.data[offset];
    if (input.Skips(value)) return Least::Identity();
    return {IsNan(value) ? uint64_t{0} : ToOrderKey(value, largest), position};
  }
};

// Equal integers are alike, so their extreme needs no position. `flips` makes order keys of their
// bits, and back.
template <typename Bits>
struct LeastBits {
  using State = Unsigned<std::max<int>(sizeof(Bits), 4)>;
  GPULANE_HOST_DEVICE static State Identity() { return ~State{0}; }
  GPULANE_HOST_DEVICE static State Combine(State a, State b) { return b < a ? b : a; }

  struct Load {
    Elements<Bits> input;
    Bits flips;
    GPULANE_HOST_DEVICE State operator()(int64_t offset, int64_t, int64_t) const {
      return State{input.data[offset]} ^ flips;
    }
  };

  struct Finish {
    Bits* results;
    Bits flips;
    GPULANE_HOST_DEVICE void operator()(State state, int64_t output) const {
      results[output] = static_cast<Bits>(state ^ flips);
    }
  };
};

template <typename Result>
struct FinishValue {
  Result* results;
  // As in Reduce. It is no parameter of the template, because that would double the kernels.
  bool unrounded = false;
  template <typename State>
  GPULANE_HOST_DEVICE void operator()(State state, int64_t output) const {
    if constexpr (kIsInexact<Result> && std::is_same_v<State, DoubleOf<Result>>) {
      if (unrounded) return void(reinterpret_cast<State*>(results)[output] = state);
    }
    results[output] = static_cast<Result>(state);
  }
};

template <typename Result>
struct FinishMoment {
  Result* results;
  int64_t ddof = 0;
  bool root = false;
  // With no degree of freedom left, numpy.var divides by 0 but numpy.nanvar gives NaN.
  bool nan_if_too_few = false;
  template <typename State>
  GPULANE_HOST_DEVICE void operator()(State state, int64_t output) const {
    const bool too_few = state.count <= ddof;
    const auto sum = too_few && nan_if_too_few ? State().sum : state.sum;
    const auto mean = sum / (too_few ? 0 : static_cast<double>(state.count - ddof));
    results[output] =
        root ? Convert<Result>(std::sqrt(Convert<double>(mean))) : Convert<Result>(mean);
  }
};

template <typename T>
using MeanOf = std::conditional_t<kIsInexact<T>, Widened<T>, double>;

// A sum or a mean, for a tree of any shape. fold.template operator()<Monoid>(load, finish) runs
// that tree.
template <typename T, typename Fold>
absl::Status FoldSum(const Reduce& op, const T* data, void* results, Fold fold) {
  using Adder = Sum<Accumulator<T>>;
  const Elements<T> input{data, op.skip_nan};
  if (op.kind == Reduce::Kind::kSum) {
    return fold.template operator()<Adder>(
        LoadValue<T, Adder>{input},
        FinishValue<TotalBits<T>>{static_cast<TotalBits<T>*>(results), op.unrounded});
  }
  return fold.template operator()<typename LoadMoment<T>::Monoid>(
      LoadMoment<T>{input}, FinishMoment<MeanOf<T>>{static_cast<MeanOf<T>*>(results)});
}

// As FoldSum(), for the least or the largest of integers.
template <typename T, typename Fold>
absl::Status FoldIntegerExtreme(bool largest, const T* data, void* results, Fold fold) {
  using Bits = OrderKey<T>;
  using Monoid = LeastBits<Bits>;
  const Bits flips = ToOrderKey(T{0}, largest);
  return fold.template operator()<Monoid>(
      typename Monoid::Load{{reinterpret_cast<const Bits*>(data)}, flips},
      typename Monoid::Finish{static_cast<Bits*>(results), flips});
}

// For var and std, from the sum of the squared deviations.
template <typename T>
FinishMoment<RealOf<MeanOf<T>>> FinishSpread(const Reduce& op, void* results) {
  return {static_cast<RealOf<MeanOf<T>>*>(results), op.ddof, op.kind == Reduce::Kind::kStd,
          op.skip_nan && kIsInexact<T>};
}

// As FoldSum(), for var and std in two passes, as in NumPy. `means` has room for one DoubleOf<T>
// for each result.
template <typename T, typename Fold>
absl::Status FoldSpread(const Reduce& op, const T* data, void* means, void* results, Fold fold) {
  using Counter = LoadMoment<T>::Monoid;
  const Elements<T> input{data, op.skip_nan};
  auto* const centres = static_cast<DoubleOf<T>*>(means);
  RETURN_IF_ERROR(
      fold.template operator()<Counter>(LoadMoment<T>{input}, FinishMoment<DoubleOf<T>>{centres}));
  return fold.template operator()<Counter>(LoadMoment<T>{input, centres},
                                           FinishSpread<T>(op, results));
}

// The element that won, with its own bits.
template <typename T>
struct FinishElement {
  const T* input;
  int64_t length;
  int64_t inner;
  bool largest;
  T* results;
  GPULANE_HOST_DEVICE void operator()(Least::State state, int64_t output) const {
    // To read the element again would take a short line as long as its reduction.
    const T value = FromOrderKey<T>(static_cast<OrderKey<T>>(state.key), largest);
    // The keys of a NaN that won, and of a line that was all skipped, give NaN too.
    const bool key_lacks_bits = kIsInexact<T> && (value == T{} || IsNan(value));
    if (!key_lacks_bits) return void(results[output] = value);
    // Where all were skipped, any of them is the NaN to return.
    const int64_t position = state.position == Least::kNowhere ? 0 : state.position;
    results[output] =
        Convert<T>(input[(output / inner * length + position) * inner + output % inner]);
  }
};

struct FinishPosition {
  int64_t* results;
  // Set where all were skipped; null if none can be.
  int32_t* failed;
  GPULANE_HOST_DEVICE void operator()(Least::State state, int64_t output) const {
    if (state.position == Least::kNowhere) *failed = 1;
    results[output] = state.position;
  }
};

}  // namespace gpulane
