// A filter's signals in chunks, and the kernels on their states that both devices share.
#pragma once

#include <algorithm>

#include "gpu/array/array_spec.h"
#include "gpu/array/divisor.h"
#include "gpu/ops/iir/transitions.h"

namespace gpulane::iir {

// States of the filter as [order, outer, count, inner]: `count` for each signal.
struct States {
  GPULANE_HOST_DEVICE int64_t size() const { return outer * count * inner; }
  GPULANE_HOST_DEVICE double& At(int i, int64_t state) const { return numbers[i * size() + state]; }

  double* numbers;
  int64_t outer;
  int64_t count;
  int64_t inner;
};

// What a device is asked: to run each chunk from its state, and to leave there the state after it.
// The signals are [outer, length, inner] of real numbers, and chunks are numbered as their states.
template <typename T>
struct Chunks {
  struct Chunk {
    int64_t offset;
    int samples;
  };

  GPULANE_HOST_DEVICE Chunk At(int64_t chunk) const {
    const int64_t within = inner.Split(chunk);
    const int64_t begin = first + count.Split(chunk) * samples;
    return {(chunk * length + begin) * inner.value() + within,
            static_cast<int>(std::min<int64_t>(samples, length - begin))};
  }

  States states;
  Divisor count;
  Divisor inner;
  int64_t length;
  // Where each signal's first chunk begins, and how long they are.
  int64_t first;
  int samples;
  const T* input;
  // Null if only the states are wanted. They then begin at rest.
  T* output;
};

// Between SciPy's layout of a state and the first or the last of each signal's States.
struct MoveState {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t within = index % states.inner;
    const int64_t place = index / states.inner;
    const int64_t group = place / stage_order % states.outer;
    const auto i =
        static_cast<int>(place / stage_order / states.outer * stage_order + place % stage_order);
    double& own = states.At(i, ((group + 1) * states.count - 1) * states.inner + within);
    if (to != nullptr) {
      to[index] = own;
    } else {
      own = from != nullptr ? from[index] : 0;
    }
  }

  States states;
  int stage_order;
  const double* from;
  double* to;
};

// The state of each signal if its first sample had always been there.
template <typename T>
struct Settle {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    states.numbers[index] =
        for_ones[index / states.size()] * input[layout.LineStart(index % states.size())];
  }

  States states;
  AxisLayout layout;
  const double* for_ones;
  const T* input;
};

// A square matrix of an order up to kCapacity. A small one is held in registers, padded with zeros.
template <int kCapacity>
class Matrix {
 public:
  GPULANE_HOST_DEVICE Matrix(const double* rows, int order) : rows_(rows), order_(order) {
    Recursion::Repeat<kHeld, true>(kHeld, [&](int i) {
      const int row = i / kCapacity;
      const int column = i % kCapacity;
      held_[i] = row < order && column < order ? rows[row * order + column] : 0;
    });
  }

  // `vector` has zeros past the order.
  GPULANE_HOST_DEVICE void AddProduct(const double* vector, double* sums) const {
    if constexpr (kHeld > 1) {
      Recursion::Repeat<kHeld, true>(
          kHeld, [&](int i) { sums[i / kCapacity] += held_[i] * vector[i % kCapacity]; });
    } else {
      // Unrolling both loops would make the code for a high order far too long.
      const auto each = [&](auto body) { Recursion::Repeat<kCapacity, true>(order_, body); };
      for (int column = 0; column < order_; ++column) {
        double factor = 0;
        each([&](int i) { factor = i == column ? vector[i] : factor; });
        each([&](int row) { sums[row] += rows_[row * order_ + column] * factor; });
      }
    }
  }

 private:
  static constexpr int kHeld = kCapacity <= 8 ? kCapacity * kCapacity : 1;

  const double* rows_;
  int order_;
  double held_[kHeld] = {};
};

// Takes a state through a group of chunks or of groups, whose `states` are those after each from
// rest. On the way up, it begins at rest and ends in `upper`. On the way down, it begins with that,
// and leaves the state before each in `states`.
template <int kCapacity>
struct CrossGroup {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t first = index / upper.inner % upper.count << kGroupBits;
    const int64_t start = index / upper.inner / upper.count * states.count;
    const int64_t end = std::min<int64_t>(first + (1 << kGroupBits), states.count);
    const auto each = [&](auto body) { Recursion::Repeat<kCapacity, true>(order, body); };
    const int64_t within = index % states.inner;
    const auto place_of = [&](int64_t member) { return (start + member) * states.inner + within; };
    const Matrix<kCapacity> transition(matrix, order);
    double state[kCapacity] = {};
    if (down) each([&](int i) { state[i] = upper.At(i, index); });
    // Each is loaded a step early, since a GPU has too few groups to hide the wait.
    double ahead[kCapacity] = {};
    each([&](int i) { ahead[i] = states.At(i, place_of(first)); });
    for (int64_t member = first; member < end; ++member) {
      double next[kCapacity] = {};
      each([&](int i) { next[i] = ahead[i]; });
      if (member + 1 < end) each([&](int i) { ahead[i] = states.At(i, place_of(member + 1)); });
      if (down) each([&](int i) { states.At(i, place_of(member)) = state[i]; });
      transition.AddProduct(state, next);
      each([&](int i) { state[i] = next[i]; });
    }
    if (!down) each([&](int i) { upper.At(i, index) = state[i]; });
  }

  States states;
  States upper;
  const double* matrix;
  int order;
  bool down;
};

// By how much a chunk's output exceeds the error that its state causes, in squares. A few samples
// stand for all, at places that no period of a signal keeps meeting.
struct Clearance {
  // One could lie near zero by chance, and a short signal has few other chunks to make up for it.
  static constexpr uint32_t kSamples = 8;

  GPULANE_HOST_DEVICE void operator()(int64_t chunk) const {
    const auto [offset, samples] = chunks.At(chunk);
    double left = 0;
    for (uint32_t i = 0; i < kSamples; ++i) {
      const uint32_t place = (static_cast<uint32_t>(chunk) * kSamples + i) * 2654435761U >> 16;
      const double allowed =
          tolerance * chunks.output[offset + place % samples * chunks.inner.value()];
      left += allowed * allowed / kSamples;
    }
    for (int i = 0; i < order; ++i)
      left -= error_weights[i] * chunks.states.At(i, chunk) * chunks.states.At(i, chunk);
    clearances[chunk] = left;
  }

  Chunks<double> chunks;
  int order;
  double tolerance;
  const double* error_weights;
  double* clearances;
};

}  // namespace gpulane::iir
