// Selects in lines that fit the registers of a thread or of a warp, and so reads them once.
#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/quantile/picker.h"

namespace gpulane::in_registers {

inline constexpr int kThreads = 256;
inline constexpr int kMaxItems = 32;
inline constexpr int kMaxLength = kMaxItems * kWarp;

// Takes every `stride`-th element from `first` on, pads with the last key, and tells how many are
// not NaN.
template <typename Picker, typename Key, int kItems>
__device__ __forceinline__ int LoadKeys(const Picker& picker, int64_t line, int first, int stride,
                                        Key (&keys)[kItems]) {
  const int length = picker.layout.length;
  const auto* const elements = picker.Line(line) + first * picker.layout.inner;
  const int64_t step = stride * picker.layout.inner;
#pragma unroll
  for (int i = 0; i < kItems; ++i) keys[i] = first + i * stride < length ? elements[i * step] : 0;
  int count = 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const bool counts = first + i * stride < length && !picker.IsNan(keys[i]);
    keys[i] = counts ? picker.KeyOf(keys[i]) : Picker::kLastKey;
    count += counts ? 1 : 0;
  }
  return count;
}

// A thread sorts its line with a bitonic network.
template <typename Picker, int kItems>
__global__ void __launch_bounds__(kThreads) SortOwnLine(const __grid_constant__ Picker picker) {
  using Key = Picker::Key;
  const int64_t line = ThreadIndex();
  if (line >= picker.layout.lines()) return;
  Key keys[kItems];
  const int count = LoadKeys(picker, line, 0, 1, keys);
  constexpr int kLevels = std::countr_zero(unsigned{kItems});
#pragma unroll
  for (int level = 1; level <= kLevels; ++level) {
#pragma unroll
    for (int step = kLevels - 1; step >= 0; --step) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const int other = i ^ (step == level - 1 ? (1 << level) - 1 : 1 << step);
        if (step >= level || other < i) continue;
        const Key least = min(keys[i], keys[other]);
        keys[other] = max(keys[i], keys[other]);
        keys[i] = least;
      }
    }
  }
  for (int quantile = 0; quantile < picker.quantiles; ++quantile) {
    const int rank = picker.RanksOf(quantile, count).lower;
    Key lower = keys[kItems - 1];
    Key next = lower;
#pragma unroll
    for (int i = 0; i < kItems - 1; ++i) {
      lower = i == rank ? keys[i] : lower;
      next = i == rank ? keys[i + 1] : next;
    }
    picker.Write(quantile, line, count, lower, next);
  }
}

__device__ inline int SumOfWarp(int own) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(~0U, own);
#else
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) own += __shfl_xor_sync(~0U, own, lanes);
  return own;
#endif
}

// The warp's least key that is `floor` or more, if there is one.
template <typename Key, int kItems>
__device__ __forceinline__ Key LeastFrom(const Key (&keys)[kItems], Key floor) {
  // Those below wrap round to the top.
  Key least = std::numeric_limits<Key>::max();
#pragma unroll
  for (const Key key : keys) least = min(least, key - floor);
#pragma unroll
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2)
    least = min(least, __shfl_xor_sync(~0U, least, lanes));
  return least + floor;
}

// A warp finds a key bit by bit, by counting those below it, until only one is left in question.
template <typename Picker, int kItems>
__global__ void __launch_bounds__(kThreads) BisectLine(const __grid_constant__ Picker picker) {
  using Key = Picker::Key;
  const int64_t line = ThreadIndex() / kWarp;
  if (line >= picker.layout.lines()) return;
  Key keys[kItems];
  const int count = SumOfWarp(LoadKeys(picker, line, threadIdx.x % kWarp, kWarp, keys));
  for (int quantile = 0; quantile < picker.quantiles; ++quantile) {
    const int rank = picker.RanksOf(quantile, count).lower;
    Key floor = 0;
    int below = 0;
    int through = count;
#pragma unroll 1
    for (Key bit = Key{1} << (8 * sizeof(typename Picker::Bits) - 1);
         bit > 0 && through - below > 1; bit /= 2) {
      int own = 0;
#pragma unroll
      for (const Key key : keys) own += key < (floor | bit) ? 1 : 0;
      const int less = SumOfWarp(own);
      if (less <= rank) floor |= bit;
      (less <= rank ? below : through) = less;
    }
    const Key lower = LeastFrom(keys, floor);
    const Key next = through > rank + 1 ? lower : LeastFrom(keys, lower + 1);
    if (threadIdx.x % kWarp == 0) picker.Write(quantile, line, count, lower, next);
  }
}

template <typename Picker>
absl::Status Select(const CudaContext& cuda, const Picker& picker) {
  const int64_t length = picker.layout.length;
  const auto kernel = length <= 8            ? SortOwnLine<Picker, 8>
                      : length <= 16         ? SortOwnLine<Picker, 16>
                      : length <= kMaxItems  ? SortOwnLine<Picker, kMaxItems>
                      : length <= 4 * kWarp  ? BisectLine<Picker, 4>
                      : length <= 12 * kWarp ? BisectLine<Picker, 12>
                                             : BisectLine<Picker, kMaxItems>;
  const int64_t threads = picker.layout.lines() * (length <= kMaxItems ? 1 : kWarp);
  return Launch(cuda, GridFor(threads, kThreads), kernel, picker);
}

}  // namespace gpulane::in_registers
