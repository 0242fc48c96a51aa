// The CPU's Fourier transform for convolutions, in the widest vectors that the processor has. It
// leaves frequencies in the order in which they fall, which saves a library's reordering and lets
// every stage work on whole vectors.
#pragma once

#include <cstdint>

namespace gpulane {

// Complex numbers, with their two parts apart.
template <typename T>
struct SplitComplex {
  T* real;
  T* imaginary;

  SplitComplex operator+(int64_t offset) const { return {real + offset, imaginary + offset}; }
};

// For float and double, and a size that is a power of two.
template <typename T>
class VectorFft {
 public:
  static constexpr int kMinBits = 8;
  // How many blocks of complex numbers the table takes.
  static constexpr int kTableBlocks = 2;

  // Fills `table`. Any number of threads may then transform.
  VectorFft(int64_t size, SplitComplex<T> table);

  // The unscaled transform of `block`, which it overwrites, goes to `spectrum`.
  void Forward(SplitComplex<T> block, SplitComplex<T> spectrum) const;

  // Replaces `block` with `size` times its circular correlation with the signal that has
  // `spectrum`.
  void Correlate(SplitComplex<T> block, SplitComplex<T> spectrum, SplitComplex<T> spare) const;

 private:
  int64_t size_;
  SplitComplex<T> table_;
};

}  // namespace gpulane
