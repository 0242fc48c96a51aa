// Roots of unity, from tables that a device fills for itself.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "gpu/array/complex.h"

namespace gpulane {

// exp(-2 pi i * turn / order), for a turn from 0 up to `order`. Quarters of a circle are exact.
template <typename T>
GPULANE_HOST_DEVICE Complex<T> RootOfUnity(int64_t turn, int64_t order) {
  const int64_t quarters = (4 * turn + order / 2) / order;
  const double angle = std::numbers::pi / 2 * static_cast<double>(4 * turn - quarters * order) /
                       static_cast<double>(order);
  const auto cosine = static_cast<T>(std::cos(angle));
  const auto sine = static_cast<T>(std::sin(angle));
  const Complex<T> root =
      quarters % 2 == 0 ? Complex<T>{cosine, -sine} : Complex<T>{-sine, -cosine};
  return quarters % 4 < 2 ? root : -root;
}

// Fills table[i] with the root for the turn i * step.
template <typename T>
struct FillRoots {
  GPULANE_HOST_DEVICE void operator()(int64_t i) const {
    table[i] = RootOfUnity<T>(i * step, order);
  }

  Complex<T>* table;
  int64_t order;
  int64_t step = 1;
};

// Queues such a table of `count` roots. `stages` is as in gpu/ops/stages.h.
template <typename T, typename Stages>
auto QueueRoots(Stages& stages, const Complex<T>*& table, int64_t count, int64_t order,
                int64_t step = 1) {
  Complex<T>* const filled = stages.template NewTable<Complex<T>>(count);
  table = filled;
  return stages.Each(count, FillRoots<T>{filled, order, step});
}

// All roots of an order that is too high for one table, as products from two.
template <typename T>
struct SplitRoots {
  template <typename Stages>
  auto Queue(Stages& stages, int64_t order) {
    shift = std::bit_width(static_cast<uint64_t>(order)) / 2;
    const int64_t step = int64_t{1} << shift;
    auto status = QueueRoots(stages, fine, step, order);
    status.Update(QueueRoots(stages, coarse, CeilDiv(order, step), order, step));
    return status;
  }

  GPULANE_HOST_DEVICE Complex<T> operator[](int64_t turn) const {
    return coarse[turn >> shift] * fine[turn & ((int64_t{1} << shift) - 1)];
  }

  const Complex<T>* fine = nullptr;
  const Complex<T>* coarse = nullptr;
  int shift = 0;
};

// z * w, where z may be a vector of numbers.
template <typename S, typename T>
GPULANE_HOST_DEVICE Complex<S> Turned(const Complex<S>& z, Complex<T> w) {
  return {z.real * w.real - z.imaginary * w.imaginary, z.real * w.imaginary + z.imaginary * w.real};
}

template <typename S>
struct OppositeFrequencies {
  Complex<S> own;
  Complex<S> opposite;
};

// Frequencies k and n - k of a real signal of 2n samples that was transformed as n complex ones.
// `own` and `opposite` are that transform there, modulo n, and `root` is for the turn k of 2n.
template <typename S, typename T>
GPULANE_HOST_DEVICE OppositeFrequencies<S> Untangle(const Complex<S>& own,
                                                    const Complex<S>& opposite, Complex<T> root) {
  const Complex<S> even = own + opposite.Conjugate();
  const Complex<S> odd = Turned(own - opposite.Conjugate(), root);
  // Subtracting from 0 keeps the imaginary part of frequency n from being -0.0.
  return {{(even.real + odd.imaginary) * T{0.5}, (even.imaginary - odd.real) * T{0.5}},
          {(even.real - odd.imaginary) * T{0.5}, (T{0} - even.imaginary - odd.real) * T{0.5}}};
}

}  // namespace gpulane
