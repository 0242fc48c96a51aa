// The arithmetic of the 1-D register kernels. A thread computes kOutputs neighbours from a window
// of samples that slides through its registers, so each sample that it reads from shared memory
// feeds kOutputs multiply-adds.
#pragma once

#include "gpu/ops/convolve/cuda/kernels.cuh"
#include "gpu/ops/convolve/cuda/tile.cuh"

namespace gpulane::sliding {

// An odd number of 16-byte reads, which keeps those of neighbouring threads in separate banks.
template <typename T>
inline constexpr int kOutputs = 5 * kWide<T>;
template <typename T>
inline constexpr int kWindow = kOutputs<T> + kWide<T>;
template <typename T>
inline constexpr int kFirstChain = kMaxChain<T> / kWindow<T> * kWindow<T>;

template <typename T>
struct Mask {
  Mask(const ConvolvedAxis& axis, const T* first) : taps(axis.taps) {
    for (int t = 0; t < taps; ++t) weights[t] = first[t * axis.mask_stride];
  }

  // How many samples a run of outputs reads, of which the last few are not used.
  __host__ __device__ int Reach(int outputs) const { return outputs + RoundUp(taps, kWide<T>); }

  bool NeedsTwoChains() const { return taps > kMaxChain<T>; }

  int taps;
  alignas(16) T weights[kMaxRegisterTaps1d] = {};
};

// Reads kWide samples from sample `at`. They lie kStride apart.
template <int kStride, typename T>
__device__ void Read(T* registers, const T* samples, int at) {
  if constexpr (kStride == 1) {
    LoadWide(registers, samples + at);
  } else {
#pragma unroll
    for (int i = 0; i < kWide<T>; ++i) registers[i] = samples[(at + i) * kStride];
  }
}

// Applies taps [first, first + kWindow), after which the window is back in its first position.
// The last round stops at the mask's end: a padding of zeros would spread a NaN.
template <int kStride, bool kLast, typename T>
__device__ void ApplyRound(const Mask<T>& mask, int first, const T* samples,
                           T (&window)[kWindow<T>], T (&sums)[kOutputs<T>]) {
#pragma unroll
  for (int t = 0; t < kWindow<T>; ++t) {
    if (kLast && first + t >= mask.taps) return;
    if (t % kWide<T> == 0)
      Read<kStride>(&window[(t + kOutputs<T>) % kWindow<T>], samples, first + t + kOutputs<T>);
    const T weight = mask.weights[first + t];
#pragma unroll
    for (int i = 0; i < kOutputs<T>; ++i)
      sums[i] = fma(weight, window[(t + i) % kWindow<T>], sums[i]);
  }
}

// With kTwoChains, the first kFirstChain taps are summed apart from the rest.
template <int kStride, bool kTwoChains, typename T>
__device__ void ApplyMask(const Mask<T>& mask, const T* samples, T (&sums)[kOutputs<T>]) {
  T window[kWindow<T>];
#pragma unroll
  for (int i = 0; i < kOutputs<T>; i += kWide<T>) Read<kStride>(&window[i], samples, i);
  T early[kOutputs<T>] = {};
  int first = 0;
  if constexpr (kTwoChains) {
#pragma unroll 1
    for (; first < kFirstChain<T>; first += kWindow<T>)
      ApplyRound<kStride, false>(mask, first, samples, window, early);
  }
#pragma unroll 1
  for (; first + kWindow<T> <= mask.taps; first += kWindow<T>) {
    ApplyRound<kStride, false>(mask, first, samples, window, sums);
  }
  ApplyRound<kStride, true>(mask, first, samples, window, sums);
  if constexpr (kTwoChains) {
#pragma unroll
    for (int i = 0; i < kOutputs<T>; ++i) sums[i] += early[i];
  }
}

}  // namespace gpulane::sliding
