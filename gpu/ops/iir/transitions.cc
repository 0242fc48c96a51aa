#include "gpu/ops/iir/transitions.h"

#include <bit>
#include <cmath>
#include <functional>
#include <limits>

namespace gpulane {
namespace {

// Squaring loses digits, which these have to spare.
using Real = long double;

class Matrix {
 public:
  explicit Matrix(int size) : size_(size), elements_(static_cast<size_t>(size) * size) {}

  Real& At(int row, int column) { return elements_[row * size_ + column]; }
  Real At(int row, int column) const { return elements_[row * size_ + column]; }
  const std::vector<Real>& elements() const { return elements_; }

  Matrix Transposed() const {
    Matrix result(size_);
    for (int i = 0; i < size_ * size_; ++i) result.At(i % size_, i / size_) = elements_[i];
    return result;
  }

  // this * factor + term
  Matrix Times(const Matrix& factor, const Matrix* term = nullptr) const {
    Matrix result(size_);
    for (int row = 0; row < size_; ++row) {
      for (int column = 0; column < size_; ++column) {
        Real sum = term != nullptr ? term->At(row, column) : 0;
        for (int i = 0; i < size_; ++i) sum += At(row, i) * factor.At(i, column);
        result.At(row, column) = sum;
      }
    }
    return result;
  }

 private:
  int size_;
  std::vector<Real> elements_;
};

// How a filter acts over some number of samples, which begins at one.
class Stretch {
 public:
  explicit Stretch(const Recursion& filter)
      : order_(filter.order), transition_(order_), excited_(order_), seen_(order_) {
    const auto step = [&](Real sample, std::vector<Real>& state) {
      state.resize(Recursion::kMaxOrder);
      return filter.sections
                 ? filter.Step<true, Recursion::kMaxOrder>(sample, state.data(), std::multiplies())
                 : filter.Step<false, Recursion::kMaxOrder>(sample, state.data(),
                                                            std::multiplies());
    };
    std::vector<Real> from_sample;
    direct_ = step(1, from_sample);
    for (int column = 0; column < order_; ++column) {
      std::vector<Real> state(order_);
      state[column] = 1;
      to_output_.push_back(step(0, state));
      for (int row = 0; row < order_; ++row) transition_.At(row, column) = state[row];
    }
    for (int row = 0; row < order_; ++row) {
      for (int column = 0; column < order_; ++column) {
        excited_.At(row, column) = from_sample[row] * from_sample[column];
        seen_.At(row, column) = to_output_[row] * to_output_[column];
      }
    }
  }

  void Double() {
    const Matrix back = transition_.Transposed();
    excited_ = transition_.Times(excited_).Times(back, &excited_);
    seen_ = back.Times(seen_).Times(transition_, &seen_);
    transition_ = transition_.Times(transition_);
  }

  const Matrix& transition() const { return transition_; }

  // Adds to each state's weight the squared error of an output, if the product of `matrix` and the
  // state is rounded to a relative error of 1 after every so many samples.
  void AddErrorWeights(const Matrix& matrix, Real samples, std::vector<Real>& weights) const {
    for (int row = 0; row < order_; ++row) {
      for (int column = 0; column < order_; ++column)
        weights[column] += seen_.At(row, row) * std::pow(matrix.At(row, column), 2) / samples;
    }
  }

  // That makes this relative error for white noise.
  Real ErrorOf(const std::vector<Real>& weights) const {
    Real power = direct_ * direct_;
    Real error = 0;
    for (int row = 0; row < order_; ++row) {
      error += weights[row] * excited_.At(row, row);
      for (int column = 0; column < order_; ++column)
        power += to_output_[row] * excited_.At(row, column) * to_output_[column];
    }
    return std::sqrt(error / power);
  }

 private:
  int order_;
  Matrix transition_;
  // The Gramians: the state's covariance under white noise, and each state's effect on the output.
  Matrix excited_;
  Matrix seen_;
  std::vector<Real> to_output_;
  Real direct_;
};

}  // namespace

Transitions Transitions::Of(const Recursion& filter, int length_bits) {
  // A rounding, and a margin for errors that add up.
  constexpr Real kRounding = 16 * std::numeric_limits<double>::epsilon();
  Transitions transitions;
  Stretch stretch(filter);
  std::vector<std::pair<Matrix, int>> rounded = {{stretch.transition(), 0}};
  for (int bits = 0; bits < length_bits; ++bits, stretch.Double()) {
    if (bits < kChunkBits || (bits - kChunkBits) % kGroupBits != 0) continue;
    rounded.emplace_back(stretch.transition(), bits);
    for (const Real element : stretch.transition().elements())
      transitions.matrices.push_back(static_cast<double>(element));
  }
  std::vector<Real> weights(filter.order);
  for (const auto& [matrix, bits] : rounded)
    stretch.AddErrorWeights(matrix, std::ldexp(1.0L, bits), weights);
  for (const Real weight : weights)
    transitions.error_weights.push_back(static_cast<double>(weight * kRounding * kRounding));

  // An unstable filter's output may well grow as fast as its errors, and yet overflow.
  std::vector<Real> growth(filter.order);
  stretch.AddErrorWeights(stretch.transition(), 1, growth);
  const bool stable = stretch.ErrorOf(growth) < 1 / std::numeric_limits<float>::epsilon();
  transitions.error = stable ? static_cast<double>(kRounding * stretch.ErrorOf(weights)) : HUGE_VAL;
  return transitions;
}

const Transitions& TransitionCache::For(const Recursion& filter, int64_t length) {
  const int bits = std::bit_width(static_cast<uint64_t>(length - 1));
  const MutexLock lock(mutex_);
  if (const auto found = by_length_bits_.find(bits); found != by_length_bits_.end())
    return found->second;
  return by_length_bits_[bits] = Transitions::Of(filter, bits);
}

}  // namespace gpulane
