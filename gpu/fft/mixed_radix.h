// Stockham's transform of a short line in fast memory, for any length with small prime factors.
// Each stage reads one buffer and writes the other, and the last leaves the frequencies in order.
//
// A block of threads shares out each stage's tasks. On the CPU, one thread does them all, on
// vectors that hold a number from each of several lines.
#pragma once

#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "gpu/fft/roots.h"

namespace gpulane {

// The prime factors of `length` from the largest down, or nothing if one is too large for a stage.
std::optional<std::vector<int>> SmallFactors(int64_t length);

// The least length from `least` on that is even and has no prime factor past 5.
int64_t QuickLength(int64_t least);

// The transform of kRadix numbers in place, for 2, 3, 4, 5 and 8.
template <int kRadix, typename T, typename S>
GPULANE_HOST_DEVICE void SmallDft(Complex<S>* v) {
  const auto times = [](const Complex<S>& z, double factor) {
    return Complex<S>{z.real * static_cast<T>(factor), z.imaginary * static_cast<T>(factor)};
  };
  // (a - ib, a + ib)
  const auto across = [](Complex<S> a, Complex<S> b, Complex<S>& minus, Complex<S>& plus) {
    minus = {a.real + b.imaginary, a.imaginary - b.real};
    plus = {a.real - b.imaginary, a.imaginary + b.real};
  };
  if constexpr (kRadix == 2) {
    const Complex<S> sum = v[0] + v[1];
    v[1] = v[0] - v[1];
    v[0] = sum;
  } else if constexpr (kRadix == 3) {
    const Complex<S> sum = v[1] + v[2];
    across(v[0] - times(sum, 0.5), times(v[1] - v[2], std::numbers::sqrt3 / 2), v[1], v[2]);
    v[0] = v[0] + sum;
  } else if constexpr (kRadix == 4) {
    const Complex<S> even = v[0] + v[2];
    const Complex<S> odd = v[1] + v[3];
    across(v[0] - v[2], v[1] - v[3], v[1], v[3]);
    v[0] = even + odd;
    v[2] = even - odd;
  } else if constexpr (kRadix == 5) {
    constexpr double kCosines[] = {0.30901699437494742410, -0.80901699437494742410};
    constexpr double kSines[] = {0.95105651629515357212, 0.58778525229247312917};
    const Complex<S> sums[] = {v[1] + v[4], v[2] + v[3]};
    const Complex<S> gaps[] = {v[1] - v[4], v[2] - v[3]};
    across(v[0] + times(sums[0], kCosines[0]) + times(sums[1], kCosines[1]),
           times(gaps[0], kSines[0]) + times(gaps[1], kSines[1]), v[1], v[4]);
    across(v[0] + times(sums[0], kCosines[1]) + times(sums[1], kCosines[0]),
           times(gaps[0], kSines[1]) - times(gaps[1], kSines[0]), v[2], v[3]);
    v[0] = v[0] + sums[0] + sums[1];
  } else {
    static_assert(kRadix == 8);
    constexpr double kDiagonal = std::numbers::sqrt2 / 2;
    Complex<S> even[] = {v[0], v[2], v[4], v[6]};
    Complex<S> odd[] = {v[1], v[3], v[5], v[7]};
    SmallDft<4, T>(even);
    SmallDft<4, T>(odd);
    const Complex<S> first =
        times({odd[1].real + odd[1].imaginary, odd[1].imaginary - odd[1].real}, kDiagonal);
    const Complex<S> third =
        times({odd[3].real + odd[3].imaginary, odd[3].imaginary - odd[3].real}, kDiagonal);
    v[0] = even[0] + odd[0];
    v[4] = even[0] - odd[0];
    v[1] = even[1] + first;
    v[5] = even[1] - first;
    across(even[2], odd[2], v[2], v[6]);
    across(even[3], third, v[3], v[7]);
  }
}

// One thread's share of the work on a line: the tasks first, first + step, ...
struct Share {
  int first = 0;
  int step = 1;
};

template <typename T>
class MixedRadix {
 public:
  // `length` has SmallFactors(), and is under 2^12.
  explicit MixedRadix(int length) : length_(length) {
    while (length > 1) {
      int radix = std::gcd(length, 8);
      while (radix == 1 || length % radix != 0) radix += 2;
      radices_[stages_++] = static_cast<uint8_t>(radix);
      length /= radix;
    }
  }

  template <typename Stages>
  auto QueueTable(Stages& stages) {
    return QueueRoots(stages, roots_, length_, length_);
  }

  GPULANE_HOST_DEVICE int length() const { return length_; }

  // A Line gives its elements by []. It calls await() after each stage, and gives the buffer that
  // has the result.
  template <typename Line, typename Await>
  GPULANE_HOST_DEVICE Line Transform(Line line, Line spare, Share share, Await await) const {
    for (int stage = 0, done = 1; stage < stages_; done *= radices_[stage++]) {
      switch (radices_[stage]) {
        case 2: Stage<2>(line, spare, done, share); break;
        case 3: Stage<3>(line, spare, done, share); break;
        case 4: Stage<4>(line, spare, done, share); break;
        case 5: Stage<5>(line, spare, done, share); break;
        case 8: Stage<8>(line, spare, done, share); break;
        default: StageByDefinition(line, spare, radices_[stage], done, share);
      }
      await();
      const Line written = spare;
      spare = line;
      line = written;
    }
    return line;
  }

 private:
  // Makes transforms of length `done` into ones that are kRadix times as long.
  template <int kRadix, typename Line>
  GPULANE_HOST_DEVICE void Stage(Line from, Line to, int done, Share share) const {
    const int tasks = length_ / kRadix;
    const int unit = tasks / done;
    const int advance = share.step % done;
    for (int task = share.first, k = task % done; task < tasks; task += share.step) {
      std::remove_reference_t<decltype(from[0])> v[kRadix];
      GPULANE_UNROLL
      for (int r = 0; r < kRadix; ++r) {
        v[r] = from[task + r * tasks];
        const int turn = r * k * unit;
        if (r > 0 && done > 1) v[r] = Turned(v[r], roots_[turn]);
      }
      SmallDft<kRadix, T>(v);
      GPULANE_UNROLL
      for (int r = 0; r < kRadix; ++r) to[(task - k) * kRadix + k + r * done] = v[r];
      k += k + advance < done ? advance : advance - done;
    }
  }

  // The same for any radix. Each element is a task.
  template <typename Line>
  GPULANE_HOST_DEVICE void StageByDefinition(Line from, Line to, int radix, int done,
                                             Share share) const {
    const int tasks = length_ / radix;
    for (int element = share.first; element < length_; element += share.step) {
      const int frequency = element % (done * radix);
      const int task = element / (done * radix) * done + frequency % done;
      const int unit = frequency * (tasks / done);
      auto sum = from[task];
      for (int r = 1, turn = unit; r < radix; ++r) {
        sum = sum + Turned(from[task + r * tasks], roots_[turn]);
        turn += turn + unit < length_ ? unit : unit - length_;
      }
      to[element] = sum;
    }
  }

  int length_;
  int stages_ = 0;
  uint8_t radices_[12] = {};
  const Complex<T>* roots_ = nullptr;
};

// A Line in shared memory. Gaps keep a stage's strided accesses in different banks.
template <typename T>
struct PaddedLine {
  GPULANE_HOST_DEVICE static constexpr int Pitch(int length) { return (length + length / 16) | 1; }
  GPULANE_HOST_DEVICE Complex<T>& operator[](unsigned i) const { return elements[i + i / 16]; }

  Complex<T>* elements;
};

}  // namespace gpulane
