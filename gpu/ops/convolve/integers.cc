#include "gpu/ops/convolve/integers.h"

#include <cmath>

#include "gpu/array/convert.h"
#include "gpu/ops/convolve/convolve.h"

namespace gpulane {
namespace {

// From so many taps, an FFT in float64 is quicker than direct sums in int64.
constexpr int64_t kLeastTapsAgainstIntegers = 64;

// No integer of this type is larger in magnitude.
double LargestOf(DType dtype) {
  if (dtype == DType::kBool) return 1;
  return std::ldexp(1, 8 * SizeOf(dtype) - (IsSigned(dtype) ? 1 : 0));
}

// The sum of a power of the magnitudes of a constant mask's taps.
double SumOfPowers(const Operand& mask, int power) {
  double sum = 0;
  Dispatch<Convolve::kTypes>(mask.spec.dtype, [&]<typename T>() {
    for (const T tap : std::span(static_cast<const T*>(mask.constant), mask.spec.count()))
      sum += std::pow(std::abs(Convert<double>(tap)), power);
  });
  return sum;
}

// Whether float32 holds every partial sum of this integer convolution exactly. It does for most
// integer filters on images and audio, which can then run on the float32 kernels.
bool ExactInFloat32(const Operand& input, const Operand& mask) {
  if (SizeOf(input.spec.dtype) > 2 || mask.constant == nullptr) return false;
  return std::ldexp(SumOfPowers(mask, 1), 8 * SizeOf(input.spec.dtype)) <= 0x1p24;
}

}  // namespace

// It has to err by less than a half. By Percival (2003), an output errs by at most the product of
// the block's and the mask's L2 norms, times 3 (1 + sqrt(5) + b) roundings for each bit of the
// block's size, if roots of unity err by b.
bool IntegerConvolution::IsExactByFft(double largest, double norm) const {
  constexpr double kErrorForEachBit = 3 * (1 + 2.24 + 8) * 0x1p-53;
  return transformed > 0 &&
         largest * std::sqrt(transformed) * norm * std::log2(transformed) * kErrorForEachBit < 0.5;
}

DType IntegerConvolution::TypeFor(const Operand& input, const Operand& mask) const {
  const bool single = ExactInFloat32(input, mask);
  const int64_t least = single ? least_taps_against_float32 : kLeastTapsAgainstIntegers;
  const double norm = mask.constant != nullptr ? std::sqrt(SumOfPowers(mask, 2))
                                               : LargestOf(mask.spec.dtype) * std::sqrt(taps);
  if (taps >= least && IsExactByFft(LargestOf(input.spec.dtype), norm)) return DType::kFloat64;
  return single ? DType::kFloat32 : DType::kInt64;
}

}  // namespace gpulane
