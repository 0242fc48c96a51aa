// How the threads of an FFT read a pair of overlap-save's blocks into their registers, and write
// its outputs.
#pragma once

#include <bit>

#include "gpu/array/complex.h"
#include "gpu/ops/convolve/cuda/tile.cuh"
#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {

// Where a thread's elements lie along one axis of one block. Sets of them have a bit for each.
class Positions {
 public:
  // The k-th is at `first` + (k << `step_bits`), or all are at `first` if that is negative. The
  // block's first output is `start`.
  __device__ Positions(const ConvolvedAxis& axis, const OverlapSave::Axis& block, int64_t start,
                       int first, int step_bits)
      : axis_(axis), block_(block), start_(start), first_(first), step_bits_(step_bits) {}

  __device__ int64_t Output(int k = 0) const {
    return start_ + first_ + (step_bits_ < 0 ? 0 : k << step_bits_);
  }
  __device__ int64_t Input(int k = 0) const { return Output(k) + axis_.origin + shift_; }

  // Where all have one position, the boundary rule can bring them inside together.
  __device__ void Extend(Boundary boundary) {
    if (step_bits_ < 0 && boundary != Boundary::kZero)
      shift_ = Locate(Input(), axis_.length, boundary) - Input();
  }

  __device__ bool AllInside() const {
    return start_ + axis_.origin >= 0 && start_ + axis_.origin + block_.size() <= axis_.length &&
           start_ + block_.step <= axis_.outputs;
  }
  __device__ unsigned Inside() const {
    if (shift_ != 0) return ~0U;
    return Before(axis_.length - start_ - axis_.origin) & ~Before(-start_ - axis_.origin);
  }
  __device__ unsigned Needed() const {
    return start_ < axis_.outputs ? Before(axis_.outputs - start_ + axis_.taps - 1) : 0;
  }
  __device__ unsigned Kept() const { return Before(min(block_.step, axis_.outputs - start_)); }

 private:
  __device__ unsigned Before(int64_t end) const {
    const int left = static_cast<int>(max(int64_t{0}, min(end, block_.size()))) - first_;
    const int count = left <= 0 ? 0 : step_bits_ < 0 ? 32 : ((left - 1) >> step_bits_) + 1;
    return count >= 32 ? ~0U : (1U << count) - 1;
  }

  const ConvolvedAxis& axis_;
  const OverlapSave::Axis& block_;
  int64_t start_;
  int first_;
  int step_bits_;
  int64_t shift_ = 0;
};

// Some of a thread's elements of each block of its pair, with a bit for each.
struct Elements {
  unsigned halves[2];
};

inline constexpr Elements kAllElements = {{~0U, ~0U}};

template <typename T>
__device__ T& PartOf(Complex<T>& number, int half) {
  return half == 0 ? number.real : number.imaginary;
}

template <typename T, int kRadix>
__device__ __forceinline__ bool AllFinite(const Complex<T> (&v)[kRadix]) {
  T poison = 0;
#pragma unroll
  for (int k = 0; k < kRadix; ++k) poison = fma(v[k].real, T{0}, fma(v[k].imaginary, T{0}, poison));
  return poison == 0;
}

// From one of a thread's elements to the next, where so many threads share a pair.
struct PairSteps {
  PairSteps(const OverlapSave& blocks, int64_t threads) {
    const int64_t rows = threads >> blocks.x().bits;
    const int64_t columns = rows > 0 ? 0 : threads;
    input = blocks.geometry().InputOffset(rows, columns);
    output = blocks.geometry().OutputOffset(rows, columns);
  }

  int64_t input;
  int64_t output;
};

// A thread's kRadix elements of a pair, which are dealt to the lanes in turn. They run down one
// column of a block with at least so many rows, or along the row if there is only one.
template <typename T, int kRadix>
class PairShare {
 public:
  using Registers = Complex<T>[kRadix];

  // A block has 2^`bits` elements, which a caller may know at compile time.
  __device__ PairShare(const OverlapSave& blocks, int bits, const PairSteps& steps,
                       const OverlapSave::Pair& pair, unsigned lane)
      : blocks_(blocks),
        g_(blocks.geometry()),
        bits_(bits),
        steps_(steps),
        pair_(pair),
        lane_(lane) {}

  __device__ int64_t channel() const { return g_.FirstTap(pair_.plane.output) - g_.mask_first; }

  // staged(k) is a place in shared memory that the thread may use for its k-th number.
  template <typename Input, typename Staged>
  __device__ __forceinline__ void Load(const Input* input, Staged staged, Registers& v) const {
    input += pair_.plane.input;
    Positions y = Down();
    Positions across[] = {Across(0), Across(1)};
    unsigned inside[] = {~0U, ~0U};
    unsigned extended[] = {0, 0};
    if (!(y.AllInside() && across[0].AllInside() && across[1].AllInside())) {
      y.Extend(g_.boundary);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        Positions& x = across[half];
        x.Extend(g_.boundary);
        const unsigned needed = y.Needed() & x.Needed() & (~0U >> (32 - kRadix));
        inside[half] = needed & y.Inside() & x.Inside();
        if (g_.boundary != Boundary::kZero) extended[half] = needed & ~inside[half];
        // Registers cannot be indexed, so these few go through shared memory.
#pragma unroll 1
        for (unsigned left = extended[half]; left != 0; left &= left - 1) {
          const int k = __ffs(left) - 1;
          Fetch(&PartOf(staged(k), half),
                input + g_.InputOffset(Locate(y.Input(k), g_.y.length, g_.boundary),
                                       Locate(x.Input(k), g_.x.length, g_.boundary)));
        }
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Input* from = input + g_.InputOffset(y.Input(), across[half].Input());
#pragma unroll
      for (int k = 0; k < kRadix; ++k, from += steps_.input) {
        PartOf(v[k], half) = (inside[half] >> k & 1) != 0 ? *from : 0;
      }
    }
    if ((extended[0] | extended[1]) == 0) return;
    __pipeline_commit();
    __pipeline_wait_prior(0);
#pragma unroll
    for (int i = 0; i < 2 * kRadix; ++i) {
      if ((extended[i % 2] >> i / 2 & 1) != 0)
        PartOf(v[i / 2], i % 2) = PartOf(staged(i / 2), i % 2);
    }
  }

  // Those that are outputs get value(half, k).
  template <typename Value>
  __device__ __forceinline__ void Write(T* output, Elements which, Value value) const {
    const Positions y = Down();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Positions x = Across(half);
      const unsigned kept = y.Kept() & x.Kept() & which.halves[half];
      T* to = output + pair_.plane.output + g_.OutputOffset(y.Output(), x.Output());
#pragma unroll
      for (int k = 0; k < kRadix; ++k, to += steps_.output) {
        if ((kept >> k & 1) != 0) *to = value(half, k);
      }
    }
  }

 private:
  __device__ int lane_bits() const { return bits_ - std::countr_zero(unsigned{kRadix}); }

  __device__ Positions Down() const {
    const int bits = blocks_.x().bits;
    return Positions(g_.y, blocks_.y(), pair_.y, lane_ >> bits, lane_bits() - bits);
  }
  __device__ Positions Across(int half) const {
    const OverlapSave::Axis& x = blocks_.x();
    return Positions(g_.x, x, pair_.x + half * x.step, lane_ & ((1 << x.bits) - 1),
                     x.bits == bits_ ? lane_bits() : -1);
  }

  const OverlapSave& blocks_;
  const Geometry& g_;
  const int bits_;
  const PairSteps& steps_;
  const OverlapSave::Pair pair_;
  const unsigned lane_;
};

}  // namespace gpulane
