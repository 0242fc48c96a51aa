// The first four stages leave kLanes separate transforms. Those are then interleaved, so that one
// vector holds the same element of each, and go on side by side.
#include "gpu/fft/vector_fft.h"

#include <algorithm>
#include <cmath>
#include <numbers>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/fft/vector_fft.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpulane::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kLanes = 16;
// This many numbers and their roots of unity fit the L1 cache.
constexpr int64_t kCached = 1024;

// Butterflies between numbers that are `span` apart. Their roots of unity begin at roots + span.
template <bool kInverse, typename T>
HWY_INLINE void Stage(SplitComplex<T> data, int64_t count, int64_t span, SplitComplex<T> roots) {
  const hn::CappedTag<T, kLanes> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t first = 0; first < count; first += 2 * span) {
    for (int64_t i = 0; i < span; i += lanes) {
      const SplitComplex<T> a = data + (first + i);
      const SplitComplex<T> b = a + span;
      const auto cosine = hn::LoadU(d, roots.real + span + i);
      const auto sine = hn::LoadU(d, roots.imaginary + span + i);
      const auto ar = hn::LoadU(d, a.real);
      const auto ai = hn::LoadU(d, a.imaginary);
      auto br = hn::LoadU(d, b.real);
      auto bi = hn::LoadU(d, b.imaginary);
      if constexpr (kInverse) {
        const auto turned = hn::NegMulAdd(bi, sine, hn::Mul(br, cosine));
        bi = hn::MulAdd(br, sine, hn::Mul(bi, cosine));
        br = turned;
      }
      const auto dr = hn::Sub(ar, br);
      const auto di = hn::Sub(ai, bi);
      hn::StoreU(hn::Add(ar, br), d, a.real);
      hn::StoreU(hn::Add(ai, bi), d, a.imaginary);
      hn::StoreU(kInverse ? dr : hn::MulAdd(di, sine, hn::Mul(dr, cosine)), d, b.real);
      hn::StoreU(kInverse ? di : hn::NegMulAdd(dr, sine, hn::Mul(di, cosine)), d, b.imaginary);
    }
  }
}

// The stages whose spans are from half of `count` down to `least`, or their inverses upwards. Depth
// first, so that most of them run in the cache.
template <bool kInverse, typename T>
void Stages(SplitComplex<T> data, int64_t count, int64_t least, SplitComplex<T> roots) {
  if (count <= kCached || count == 2 * least) {
    for (int64_t span = least; span < count; span *= 2)
      Stage<kInverse>(data, count, kInverse ? span : count / 2 / (span / least), roots);
    return;
  }
  if (!kInverse) Stage<kInverse>(data, count, count / 2, roots);
  Stages<kInverse>(data, count / 2, least, roots);
  Stages<kInverse>(data + count / 2, count / 2, least, roots);
  if (kInverse) Stage<kInverse>(data, count, count / 2, roots);
}

// From [kLanes, length] to [length, kLanes], or back.
template <bool kInverse, typename T>
void Interleave(T* HWY_RESTRICT apart, T* HWY_RESTRICT together, int64_t length) {
  for (int64_t first = 0; first < length; first += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      for (int64_t i = first; i < first + kLanes; ++i) {
        kInverse ? apart[lane * length + i] = together[i * kLanes + lane]
                 : together[i * kLanes + lane] = apart[lane * length + i];
      }
    }
  }
}

template <typename T>
void Forward(int64_t size, SplitComplex<T> table, SplitComplex<T> block, SplitComplex<T> spectrum) {
  Stages<false>(block, size, size / kLanes, table);
  Interleave<false>(block.real, spectrum.real, size / kLanes);
  Interleave<false>(block.imaginary, spectrum.imaginary, size / kLanes);
  Stages<false>(spectrum, size, kLanes, table + size);
}

template <typename T>
void Correlate(int64_t size, SplitComplex<T> table, SplitComplex<T> block, SplitComplex<T> other,
               SplitComplex<T> own) {
  Forward(size, table, block, own);
  const hn::CappedTag<T, kLanes> d;
  for (int64_t i = 0; i < size; i += static_cast<int64_t>(hn::Lanes(d))) {
    const auto ar = hn::LoadU(d, own.real + i);
    const auto ai = hn::LoadU(d, own.imaginary + i);
    const auto br = hn::LoadU(d, other.real + i);
    const auto bi = hn::LoadU(d, other.imaginary + i);
    hn::StoreU(hn::MulAdd(ai, bi, hn::Mul(ar, br)), d, own.real + i);
    hn::StoreU(hn::NegMulAdd(ar, bi, hn::Mul(ai, br)), d, own.imaginary + i);
  }
  Stages<true>(own, size, kLanes, table + size);
  Interleave<true>(block.real, own.real, size / kLanes);
  Interleave<true>(block.imaginary, own.imaginary, size / kLanes);
  Stages<true>(block, size, size / kLanes, table);
}

}  // namespace gpulane::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpulane {

// A stage of span s turns by i / s of half a circle at table[s + i]. The second block is for the
// interleaved stages, and has each of those kLanes times.
template <typename T>
VectorFft<T>::VectorFft(int64_t size, SplitComplex<T> table) : size_(size), table_(table) {
  const int64_t half = size / 2;
  for (int64_t i = 0; i < half / 2; ++i) {
    const double angle = std::numbers::pi * static_cast<double>(i) / static_cast<double>(half);
    table.imaginary[half + half / 2 + i] = table.real[half + i] = static_cast<T>(std::cos(angle));
    table.imaginary[half + i] = static_cast<T>(std::sin(angle));
    table.real[half + half / 2 + i] = -table.imaginary[half + i];
  }
  constexpr int64_t kLanes = HWY_NAMESPACE::kLanes;
  for (T* part : {table.real, table.imaginary}) {
    for (int64_t i = half - 1; i > 0; --i) part[i] = part[2 * i];
    for (int64_t i = kLanes; i < size; ++i) part[size + i] = part[i / kLanes];
  }
}

template <typename T>
void VectorFft<T>::Forward(SplitComplex<T> block, SplitComplex<T> spectrum) const {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Forward<T>)(size_, table_, block, spectrum);
}

template <typename T>
void VectorFft<T>::Correlate(SplitComplex<T> block, SplitComplex<T> spectrum,
                             SplitComplex<T> spare) const {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Correlate<T>)(size_, table_, block, spectrum, spare);
}

template class VectorFft<float>;
template class VectorFft<double>;

}  // namespace gpulane
#endif
