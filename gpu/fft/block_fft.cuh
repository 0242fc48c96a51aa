// The Fourier transform of 2^kBits complex numbers by one block of threads, inside a kernel. cuFFT
// works only from global memory to global memory.
//
// Each thread holds kRadix numbers in registers. There are three passes of small transforms, and
// between them the threads exchange numbers through shared memory. Frequencies are left in the
// order in which they fall, which a convolution does not mind.
#pragma once

#include "gpu/array/complex.h"
#include "gpu/fft/block_layout.h"

namespace gpulane {

// (a, b) becomes (a + wb, a - wb), where w is `turn` 32nds of a circle clockwise, and under half.
template <typename T>
__device__ __forceinline__ void Butterfly(Complex<T>& a, Complex<T>& b, int turn) {
  constexpr double kCosines[] = {1,
                                 0.98078528040323044913,
                                 0.92387953251128675613,
                                 0.83146961230254523708,
                                 0.70710678118654752440,
                                 0.55557023301960222474,
                                 0.38268343236508977173,
                                 0.19509032201612826785,
                                 0};
  if (turn % 8 == 0) {
    const Complex<T> turned = turn == 0 ? b : Complex<T>{b.imaginary, -b.real};
    b = {a.real - turned.real, a.imaginary - turned.imaginary};
    a = {a.real + turned.real, a.imaginary + turned.imaginary};
    return;
  }
  const T cosine = turn < 8 ? kCosines[turn] : -kCosines[16 - turn];
  const T sine = kCosines[turn < 8 ? 8 - turn : turn - 8];
  const Complex<T> sum{fma(sine, b.imaginary, fma(cosine, b.real, a.real)),
                       fma(-sine, b.real, fma(cosine, b.imaginary, a.imaginary))};
  b = {fma(T{2}, a.real, -sum.real), fma(T{2}, a.imaginary, -sum.imaginary)};
  a = sum;
}

// The transform of up to 32 registers, which are kStride apart in `in`.
template <int kSize, int kStride = 1, typename T>
__device__ __forceinline__ void SmallTransform(const Complex<T>* in, Complex<T>* out) {
  if constexpr (kSize == 1) {
    *out = *in;
  } else {
    SmallTransform<kSize / 2, 2 * kStride>(in, out);
    SmallTransform<kSize / 2, 2 * kStride>(in + kStride, out + kSize / 2);
#pragma unroll
    for (int k = 0; k < kSize / 2; ++k) Butterfly(out[k], out[k + kSize / 2], k * 32 / kSize);
  }
}

// Multiplies each register by a root of unity to the power of its number. power(k) gives the powers
// 1, 2, 3 and the multiples of 4. Any other is one product away, and so is nearly as exact.
template <typename T, int kSize, typename Power>
__device__ __forceinline__ void TurnByPowers(Complex<T> (&v)[kSize], Power power) {
  const Complex<T> low[] = {power(1), power(2), power(3)};
#pragma unroll
  for (int k = 1; k < 4; ++k) v[k] = v[k] * low[k - 1];
#pragma unroll
  for (int k = 4; k < kSize; k += 4) {
    const Complex<T> high = power(k);
    v[k] = v[k] * high;
#pragma unroll
    for (int i = 1; i < 4; ++i) v[k + i] = v[k + i] * (high * low[i - 1]);
  }
}

// Without kPadded, threads meet in the same banks of shared memory. Only the benchmark asks for
// that.
template <typename T, int kBits, bool kPadded = true>
class BlockFft {
 public:
  static constexpr int kSize = 1 << kBits;
  static constexpr int kRadix = 1 << BlockRadixBits(kBits);
  static constexpr int kThreads = kSize / kRadix;
  static constexpr int kSharedBytes = BlockSharedNumbers(kBits) * sizeof(Complex<T>);

  // A thread's k-th number is element lane + k * kThreads.
  using Registers = Complex<T>[kRadix];

 private:
  static constexpr int kLastRadix = kThreads / kRadix;
  static_assert(kLastRadix >= 2 && kLastRadix <= kRadix);
  // The table has those powers of a thread's root of unity that TurnByPowers() asks for.
  static constexpr int kPowers = 2 + kRadix / 4;

 public:
  static constexpr int kTableSize = kPowers * (kThreads + kLastRadix);

  // A block fills the table once, for any number of transforms.
  __device__ static void FillTable(Complex<T>* table) {
#pragma unroll 1
    for (int i = threadIdx.x; i < kTableSize; i += blockDim.x) {
      const int stride = i < kPowers * kThreads ? kThreads : kLastRadix;
      const int row = i % (kPowers * kThreads) / stride;
      const int power = row < 3 ? row + 1 : 4 * (row - 2);
      double sine = 0;
      double cosine = 0;
      sincospi(-2.0 * (power * (i % stride)) / (stride * kRadix), &sine, &cosine);
      table[i] = {static_cast<T>(cosine), static_cast<T>(sine)};
    }
    __syncthreads();
  }

  // A block may do several transforms at once, each in its own shared memory. This thread is then
  // `lane` of its transform's kThreads, which may be `scattered` over the warps.
  __device__ BlockFft(Complex<T>* shared, const Complex<T>* table, unsigned lane = threadIdx.x,
                      bool scattered = false)
      : shared_(shared), table_(table), lane_(lane), scattered_(scattered) {}

  // Until Forward(), the thread may use this place for its k-th number.
  __device__ Complex<T>& Own(int k) const { return At<kThreads>(k); }

  __device__ __forceinline__ void Forward(Registers& v) const {
    Transform<kRadix>(v);
    Twiddle<kThreads>(v);
    Exchange<kThreads, kLastRadix>(v);
    Transform<kRadix>(v);
    Twiddle<kLastRadix>(v);
    Exchange<kLastRadix, 1>(v);
    Transform<kLastRadix>(v);
  }

  // After Forward(), the thread's k-th number has the frequency FirstFrequency() +
  // FrequencyStep(k).
  __device__ int FirstFrequency() const { return FrequencyAt(lane_ * kRadix); }
  __device__ static constexpr int FrequencyStep(int k) { return FrequencyAt(k); }

  // At one instruction for two elements. It is false for huge numbers too.
  __device__ __forceinline__ static bool SurelyFinite(const Registers& v) {
    T sums[4] = {};
#pragma unroll
    for (int k = 0; k < kRadix; ++k) sums[k % 4] = fma(v[k].real, v[k].imaginary, sums[k % 4]);
    return isfinite((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }

  // A barrier for the threads of one transform.
  __device__ void Await() const { kThreads > 32 || scattered_ ? __syncthreads() : __syncwarp(); }

  // The same transform, from the order that Forward() leaves to the one that it takes. Between two
  // conjugations, it is kSize times the inverse.
  __device__ __forceinline__ void Backward(Registers& v) const {
    Transform<kLastRadix>(v);
    Exchange<1, kLastRadix>(v);
    Twiddle<kLastRadix>(v);
    Transform<kRadix>(v);
    Exchange<kLastRadix, kThreads>(v);
    Twiddle<kThreads>(v);
    Transform<kRadix>(v);
  }

  // After Forward(), correlates with a mask and goes back. The result is left conjugated. The
  // thread's numbers of the mask's transform lie kThreads apart, from `spectrum` on.
  __device__ __forceinline__ void Correlate(Registers& v, const Complex<T>* spectrum) const {
#pragma unroll
    for (int k = 0; k < kRadix; ++k) v[k] = v[k].Conjugate() * spectrum[k * kThreads];
    Backward(v);
  }

 private:
  __device__ static constexpr unsigned Pad(unsigned i) { return kPadded ? i + i / kRadix : i; }

  __device__ static constexpr int FrequencyAt(unsigned place) {
    return place / kThreads + place % kThreads / kLastRadix * kRadix +
           place % kLastRadix * kRadix * kRadix;
  }

  // In a pass, a thread has numbers that lie kStride apart.
  template <int kStride>
  __device__ Complex<T>& At(int k) const {
    const unsigned first = lane_ / kStride * kStride * kRadix + lane_ % kStride;
    return shared_[Pad(first) + Pad(k * kStride)];
  }

  // A thread writes only the places that it read last, so one barrier is enough.
  template <int kFrom, int kTo>
  __device__ __forceinline__ void Exchange(Registers& v) const {
#pragma unroll
    for (int k = 0; k < kRadix; ++k) At<kFrom>(k) = v[k];
    kFrom == kThreads || kTo == kThreads || scattered_ ? Await() : __syncwarp();
#pragma unroll
    for (int k = 0; k < kRadix; ++k) v[k] = At<kTo>(k);
  }

  template <int kLength>
  __device__ __forceinline__ static void Transform(Registers& v) {
    Registers out;
#pragma unroll
    for (int k = 0; k < kRadix; k += kLength) SmallTransform<kLength>(v + k, out + k);
#pragma unroll
    for (int k = 0; k < kRadix; ++k) v[k] = out[k];
  }

  template <int kStride>
  __device__ __forceinline__ void Twiddle(Registers& v) const {
    const Complex<T>* own =
        table_ + (kStride == kThreads ? 0 : kPowers * kThreads) + lane_ % kStride;
    TurnByPowers(v, [&](int k) { return own[(k < 4 ? k - 1 : k / 4 + 2) * kStride]; });
  }

  Complex<T>* shared_;
  const Complex<T>* table_;
  unsigned lane_;
  bool scattered_;
};

}  // namespace gpulane
