#include "gpu/ops/convolve/cpu/non_finite.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/status_macros.h"

namespace gpulane {
namespace {

// An infinity is added to its windows one element at a time, which is this much slower than the
// direct sum's vectors.
constexpr int64_t kScalarSlowness = 16;

// The length is fixed, and there is no branch, so that the compiler uses vectors.
template <typename T>
bool WordIsFinite(const T* elements) {
  std::array<T, 8> zeros = {};
  for (int i = 0; i < kWordBits; i += 8) {
    for (int k = 0; k < 8; ++k) zeros[k] += elements[i + k] * 0;
  }
  return std::reduce(zeros.begin(), zeros.end()) == 0;
}

}  // namespace

template <typename T>
bool NonFiniteSamples<T>::AllFinite(std::span<const T> block) {
  for (size_t first = 0; first < block.size(); first += kWordBits) {
    if (!WordIsFinite(&block[first])) return false;
  }
  return true;
}

template <typename T>
bool NonFiniteSamples<T>::TakeFrom(std::span<T> block) {
  nans_.clear();
  infinities_.clear();
  for (int64_t first = 0; first < std::ssize(block); first += kWordBits) {
    if (WordIsFinite(&block[first])) continue;
    for (int64_t at = first; at < first + kWordBits; ++at) {
      if (std::isfinite(block[at])) continue;
      if (std::isnan(block[at])) {
        nans_.resize(block.size() / kWordBits);
        nans_[at / kWordBits] |= BitWord{1} << at % kWordBits;
      } else {
        infinities_.push_back({at, block[at]});
      }
      block[at] = 0;
    }
    if (std::ssize(infinities_) * kScalarSlowness > std::ssize(block)) return false;
  }
  return true;
}

template <typename T>
absl::Status NonFiniteSamples<T>::PutInto(std::span<T> outputs, const T* mask,
                                          const KernelArgs& args) {
  if (!infinities_.empty()) {
    const int64_t products = std::ssize(infinities_) * blocks_.taps();
    RETURN_IF_ERROR(args.Proceed(static_cast<double>(kScalarSlowness * products)));
  }
  for (const Infinity& infinity : infinities_) {
    RETURN_IF_ERROR(args.Proceed());
    Add(infinity, outputs, mask);
  }
  if (!nans_.empty()) MarkNans(outputs);
  return absl::OkStatus();
}

// A zero weight, or infinities of both signs, give NaN here as they do in the direct sum.
template <typename T>
void NonFiniteSamples<T>::Add(const Infinity& infinity, std::span<T> outputs, const T* mask) const {
  const Geometry& g = blocks_.geometry();
  for (int64_t ty = 0; ty < g.y.taps; ++ty) {
    const int64_t last = infinity.at - (ty << blocks_.x().bits);
    const T* weights = mask + ty * g.y.mask_stride;
    for (int64_t tx = 0; tx < std::min(g.x.taps, last + 1); ++tx)
      outputs[last - tx] += weights[tx * g.x.mask_stride] * infinity.value;
  }
}

template <typename T>
void NonFiniteSamples<T>::MarkNans(std::span<T> outputs) {
  const int count = static_cast<int>(nans_.size());
  WindowShifts shifts(blocks_);
  while (const int shift = shifts.Next()) {
    for (int i = 0; i < count; ++i) nans_[i] = WidenedWord(nans_.data(), count, i, shift);
  }
  for (int64_t i = 0; i < count; ++i) {
    // A run at a time.
    for (uint64_t left = nans_[i]; left != 0;) {
      const int first = std::countr_zero(left);
      const int length = std::countr_one(left >> first);
      std::fill_n(&outputs[i * kWordBits + first], length, std::numeric_limits<T>::quiet_NaN());
      left &= ~uint64_t{0} << (first + length);
    }
  }
}

template class NonFiniteSamples<float>;
template class NonFiniteSamples<double>;

}  // namespace gpulane
