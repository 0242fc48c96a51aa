#include "gpu/ops/iir/transitions.h"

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

  // For white noise, the output's relative error if the product of `matrix` and the state is
  // rounded after every so many samples, in units of that rounding.
  Real Sensitivity(const Matrix& matrix, int64_t samples) const {
    Real power = direct_ * direct_;
    Real error = 0;
    for (int row = 0; row < order_; ++row) {
      for (int column = 0; column < order_; ++column) {
        power += to_output_[row] * excited_.At(row, column) * to_output_[column];
        error += seen_.At(row, row) * matrix.At(row, column) * matrix.At(row, column) *
                 excited_.At(column, column);
      }
    }
    return std::sqrt(error / power / static_cast<Real>(samples));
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

std::optional<std::vector<double>> TransitionsOf(const Recursion& filter, int64_t length,
                                                 double tolerance) {
  // The estimate is for white noise, and for errors that do not add up.
  constexpr double kMargin = 16;
  Stretch stretch(filter);
  std::vector<std::pair<Matrix, int64_t>> rounded = {{stretch.transition(), 1}};
  std::vector<double> matrices;
  for (int bits = 0; int64_t{1} << bits < length; ++bits, stretch.Double()) {
    if (bits < kChunkBits || (bits - kChunkBits) % kGroupBits != 0) continue;
    rounded.emplace_back(stretch.transition(), int64_t{1} << bits);
    for (const Real element : stretch.transition().elements())
      matrices.push_back(static_cast<double>(element));
  }
  for (const auto& [matrix, samples] : rounded) {
    const Real error =
        stretch.Sensitivity(matrix, samples) * std::numeric_limits<double>::epsilon();
    if (!(kMargin * error < tolerance)) return std::nullopt;
  }
  // An unstable filter's output may well grow as fast as its errors, and yet overflow.
  const Real last = stretch.Sensitivity(stretch.transition(), 1);
  return last < 1 / std::numeric_limits<float>::epsilon() ? std::optional(matrices) : std::nullopt;
}

}  // namespace gpulane
