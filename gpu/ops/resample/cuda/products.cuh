// The arithmetic of a thread that has several outputs. They are whole cycles of the phases apart,
// so each tap that it loads serves all. If they are a run of cycles that follow one another, so
// does each sample.
#pragma once

#include <numeric>
#include <utility>

#include "gpu/array/element.h"
#include "gpu/ops/resample/polyphase.h"

namespace gpulane {

inline constexpr int kSpreadOutputs = 8;
// An odd length keeps the runs of a warp in different banks.
inline constexpr int kRunOutputs = 7;

// After so many outputs, and so many samples, the phases repeat.
struct Cycle {
  explicit Cycle(const Polyphase& p)
      : outputs(p.up.value() / std::gcd(p.up.value(), p.down)),
        samples(p.down / std::gcd(p.up.value(), p.down)),
        suits_runs(p.depth >= 3 * samples) {}

  int64_t outputs;
  int64_t samples;
  // The outputs of a run have most of their samples in common.
  bool suits_runs;
};

// Output k is the sum of Tap(t) * sample(k * advance - t) for each t below `count`. A Value is a
// number, or a Complex that holds two channels.
template <typename Value, typename Samples>
struct Products {
  using Real = RealOf<Value>;

  __device__ static Real Plus(Real sum, Real tap, Real x) { return fma(tap, x, sum); }
  __device__ static Complex<Real> Plus(Complex<Real> sum, Real tap, Complex<Real> x) {
    return {Plus(sum.real, tap, x.real), Plus(sum.imaginary, tap, x.imaginary)};
  }

  __device__ Real Tap(int t) const { return taps[t * up]; }

  __device__ __forceinline__ void Add(Value (&totals)[kSpreadOutputs]) const {
    const int start = first < count ? first : 0;
    for (int done = 0; done < count;) {
      const int begin = start + done < count ? start + done : start + done - count;
      const int end = begin + min(min(count - begin, count - done), Polyphase::kChainLength);
      done += end - begin;
      Value sums[kSpreadOutputs] = {};
#pragma unroll 4
      for (int t = begin; t < end; ++t) {
#pragma unroll
        for (int k = 0; k < kSpreadOutputs; ++k)
          sums[k] = Plus(sums[k], Tap(t), sample(k * advance - t));
      }
#pragma unroll
      for (int k = 0; k < kSpreadOutputs; ++k) totals[k] = totals[k] + sums[k];
    }
  }

  // Taps that are `advance` apart meet the same samples again, one output later. So a window of
  // those slides through registers, as a ring.
  template <typename Total>
  __device__ __forceinline__ void Add(Total (&totals)[kRunOutputs]) const {
    constexpr int kRoundsOfChain = Polyphase::kChainLength / kRunOutputs - 1;
    for (int done = share; done < advance; done += shares) {
      int t = first + done < advance ? first + done : first + done - advance;
      Value ring[kRunOutputs];
#pragma unroll
      for (int k = 1; k < kRunOutputs; ++k) ring[k] = sample(k * advance - t);
      Value sums[kRunOutputs] = {};
      const auto round = [&](bool whole) {
#pragma unroll
        for (int step = kRunOutputs; step > 0; --step, t += advance) {
          if (!whole && t >= count) break;
          ring[step % kRunOutputs] = sample(-t);
#pragma unroll
          for (int k = 0; k < kRunOutputs; ++k)
            sums[k] = Plus(sums[k], Tap(t), ring[(k + step) % kRunOutputs]);
        }
      };
      const auto end_chain = [&] {
#pragma unroll
        for (int k = 0; k < kRunOutputs; ++k)
          totals[k] = totals[k] + std::exchange(sums[k], Value{});
      };
#pragma unroll 1
      for (int rounds = 0; t + (kRunOutputs - 1) * advance < count;) {
        round(/*whole=*/true);
        if (++rounds < kRoundsOfChain) continue;
        end_chain();
        rounds = 0;
      }
      round(/*whole=*/false);
      end_chain();
    }
  }

  const Real* taps;
  int up;
  int count;
  Samples sample;
  int advance;
  // The tap to begin with. Outputs that would meet in a bank have different ones.
  int first = 0;
  // So many threads may share a run, of which each takes its part of the taps.
  int share = 0;
  int shares = 1;
};

}  // namespace gpulane
