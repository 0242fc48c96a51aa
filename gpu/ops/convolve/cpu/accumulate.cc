#include "gpu/ops/convolve/cpu/accumulate.h"

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/ops/convolve/cpu/accumulate.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpulane::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
void AccumulateVectors(const T* samples, int64_t stride, std::span<const T> weights, int64_t count,
                       T* sums) {
  const hn::CappedTag<T, kAccumulateSlack / 4> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  // Four independent sums hide the latency of the multiply-add.
  for (int64_t i = 0; i < count; i += 4 * lanes) {
    auto sum0 = hn::LoadU(d, sums + i);
    auto sum1 = hn::LoadU(d, sums + i + lanes);
    auto sum2 = hn::LoadU(d, sums + i + 2 * lanes);
    auto sum3 = hn::LoadU(d, sums + i + 3 * lanes);
    int64_t at = i;
    for (const T tap : weights) {
      const auto weight = hn::Set(d, tap);
      sum0 = hn::MulAdd(weight, hn::LoadU(d, samples + at), sum0);
      sum1 = hn::MulAdd(weight, hn::LoadU(d, samples + at + lanes), sum1);
      sum2 = hn::MulAdd(weight, hn::LoadU(d, samples + at + 2 * lanes), sum2);
      sum3 = hn::MulAdd(weight, hn::LoadU(d, samples + at + 3 * lanes), sum3);
      at += stride;
    }
    hn::StoreU(sum0, d, sums + i);
    hn::StoreU(sum1, d, sums + i + lanes);
    hn::StoreU(sum2, d, sums + i + 2 * lanes);
    hn::StoreU(sum3, d, sums + i + 3 * lanes);
  }
}

}  // namespace gpulane::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpulane {
namespace {

template <typename T>
void AccumulateBest(const T* samples, int64_t stride, std::span<const T> weights, int64_t count,
                    T* sums) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(AccumulateVectors<T>)(samples, stride, weights, count, sums);
}

}  // namespace

void Accumulate(const float* samples, int64_t stride, std::span<const float> weights, int64_t count,
                float* sums) {
  AccumulateBest(samples, stride, weights, count, sums);
}

void Accumulate(const double* samples, int64_t stride, std::span<const double> weights,
                int64_t count, double* sums) {
  AccumulateBest(samples, stride, weights, count, sums);
}

void Accumulate(const uint64_t* samples, int64_t stride, std::span<const uint64_t> weights,
                int64_t count, uint64_t* sums) {
  AccumulateBest(samples, stride, weights, count, sums);
}

}  // namespace gpulane
#endif
