// A recursive filter in the transposed direct form II, whose state is SciPy's `zi`.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "gpu/array/host_device.h"

namespace gpulane {

struct Recursion {
  static constexpr int kMaxOrder = 128;

  // From rows of b0, b1, b2, a0, a1, a2, and from a transfer function.
  static absl::StatusOr<Recursion> OfSections(std::span<const double> sos);
  static absl::StatusOr<Recursion> OfPolynomials(std::span<const double> b,
                                                 std::span<const double> a);

  // The state that an input of ones leaves in the end. It has infinities if there is none.
  std::vector<double> SteadyState() const;

  // Takes a sample and gives an output. kCapacity is at least `order`, and up to 32 keeps `state`
  // in registers. multiply(coefficient, x) gives their product. If that is rounded, the result has
  // the bits of SciPy's.
  template <bool kSections, int kCapacity, typename S, typename Multiply>
  GPULANE_HOST_DEVICE S Step(S x, S* state, Multiply multiply) const {
    if constexpr (kSections) {
      Repeat<kCapacity / 2, kCapacity <= 32>(order / 2, [&](std::ptrdiff_t section) {
        const double* const c = coefficients + 5 * section;
        S* const z = state + 2 * section;
        const S y = multiply(c[0], x) + z[0];
        z[0] = multiply(c[1], x) - multiply(c[3], y) + z[1];
        z[1] = multiply(c[2], x) - multiply(c[4], y);
        x = y;
      });
      return x;
    } else {
      const S y = state[0] + multiply(coefficients[0], x);
      // The state past the order stays 0.
      Repeat<kCapacity, kCapacity <= 32>(order, [&](int i) {
        const S later = i + 1 < kCapacity ? state[(i + 1) % kCapacity] : S{};
        state[i] =
            later + multiply(coefficients[2 * i + 1], x) - multiply(coefficients[2 * i + 2], y);
      });
      return y;
    }
  }

  // Calls `visit.template operator()<kSections, kCapacity>()` with what suits Step().
  template <typename Visitor>
  decltype(auto) DispatchForm(Visitor visit) const {
    const auto with = [&]<int kCapacity>() {
      return sections ? visit.template operator()<true, kCapacity>()
                      : visit.template operator()<false, kCapacity>();
    };
    if (order <= 8) return with.template operator()<8>();
    return order <= 32 ? with.template operator()<32>() : with.template operator()<kMaxOrder>();
  }

  // Calls body(i) for each i below `count`, which is at most kMost.
  template <int kMost, bool kUnrolled, typename Body>
  GPULANE_HOST_DEVICE static void Repeat(int count, Body body) {
    if constexpr (kUnrolled) {
      [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
        static_cast<void>(((kIndex < count && (body(kIndex), true)) && ...));
      }(std::make_integer_sequence<int, kMost>());
    } else {
      for (int i = 0; i < count; ++i) body(i);
    }
  }

  bool sections;
  // The length of the state.
  int order;
  // Divided by a0. For each section b0, b1, b2, a1, a2; or else b0, and then b1, a1, b2, a2, ...
  double coefficients[kMaxOrder / 2 * 5];
};

}  // namespace gpulane
