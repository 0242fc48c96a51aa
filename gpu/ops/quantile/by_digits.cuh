// Selects in long lines. Each pass over a line counts the next digit of the keys that have a wanted
// key's digits so far, and the counts tell that key's own. Nothing is moved, so the time does not
// depend on the data.
//
// With many lines, a block makes all passes over one. Otherwise each pass is a launch, a block
// counts one tile of a line, and the last to finish reads the sums.
#pragma once

#include "gpu/device/cuda/packets.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/quantile/picker.h"

namespace gpulane::by_digits {

inline constexpr int kMaxThreads = 512;
inline constexpr int kDigitBits = 11;
inline constexpr int kBins = 1 << kDigitBits;
// The quantiles of one round. Each has two wanted keys, which have 8 KiB of counts each.
inline constexpr int kAtOnce = 3;
inline constexpr int kMaxWanted = 2 * kAtOnce;

// What is known of a line between two passes. It starts as zeros.
struct Progress {
  // The digits so far, and the rank among the keys that have them.
  uint64_t keys[kMaxWanted];
  int64_t ranks[kMaxWanted];
  // Of the elements that are not NaN.
  int64_t count;
  unsigned finished_tiles;
};

struct Tiling {
  Tiling(AxisLayout layout, int64_t quantiles, ScratchCursor& scratch) {
    constexpr int64_t kLeastTile = 1 << 15;
    constexpr int64_t kLargestTile = 1 << 30;
    // Enough to fill a large GPU twice, and few enough for their sums to be cheap.
    constexpr int64_t kBlocks = 528;
    const int64_t wanted = CeilDiv(kBlocks, std::max<int64_t>(layout.lines(), 1));
    tile = std::clamp(RoundUp(CeilDiv(layout.length, wanted), 1024), kLeastTile, kLargestTile);
    tiles = CeilDiv(layout.length, tile);
    if (tiles == 1) return;
    const int64_t before = scratch.used();
    progress = scratch.Take<Progress>(layout.lines());
    sums = scratch.Take<unsigned long long>(layout.lines() * 2 *
                                            std::min<int64_t>(quantiles, kAtOnce) * kBins);
    bytes = scratch.used() - before;
  }

  int64_t tile;
  unsigned tiles;
  Progress* progress = nullptr;
  unsigned long long* sums = nullptr;
  // Of both, from `progress` on.
  int64_t bytes = 0;
};

struct Round {
  int first_quantile;
  int wanted;
  // So many of the keys' lowest bits are unknown before the launch, and after it.
  int from_bits;
  int to_bits;
};

// Wanted keys with the same digits share the counts of the first.
template <typename Key, int kWanted>
__device__ __forceinline__ int FirstWith(Key digits, const Key (&wanted)[kWanted]) {
  int first = kWanted - 1;
#pragma unroll
  for (int i = kWanted - 2; i >= 0; --i) first = wanted[i] == digits ? i : first;
  return first;
}

template <typename Picker, typename Key, int kWanted>
__device__ __forceinline__ void CountDigits(const Picker& picker, const typename Picker::Bits* tile,
                                            int length, const Key (&wanted)[kWanted], Key known,
                                            int shift, unsigned* counts) {
  const auto count = [&](Picker::Bits bits) {
    const Key key = picker.KeyOf(bits);
    bool matches = false;
#pragma unroll
    for (const Key digits : wanted) matches |= (key & known) == digits;
    if (matches && !picker.IsNan(bits))
      atomicAdd(&counts[FirstWith(key & known, wanted) * kBins + ((key & ~known) >> shift)], 1);
  };
  if (picker.layout.inner == 1) return ForOwnElements(tile, length, count);
  constexpr int kInFlight = 8;
  const int threads = blockDim.x;
  for (int first = threadIdx.x; first < length; first += kInFlight * threads) {
    typename Picker::Bits elements[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      elements[i] = tile[min(first + i * threads, length - 1) * picker.layout.inner];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i * threads < length) count(elements[i]);
    }
  }
}

// For a warp whose lanes have `own` keys each: the lane that has the one of `rank`. That becomes
// its rank there. With too few keys, it gives the first lane.
__device__ inline int LaneOf(int64_t own, int64_t through, int64_t& rank) {
  const int lane = max(__ffs(__ballot_sync(~0U, through > rank)) - 1, 0);
  rank -= __shfl_sync(~0U, through - own, lane);
  return lane;
}

__device__ inline int64_t SumThroughLane(int64_t own) {
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const int64_t before = __shfl_up_sync(~0U, own, distance);
    if (static_cast<int>(threadIdx.x % kWarp) >= distance) own += before;
  }
  return own;
}

// A warp adds the next digit to one wanted key. rank_among(total) gives its rank.
template <typename Count, typename Rank>
__device__ int DigitOf(const volatile Count* counts, Rank rank_among, int64_t& rank) {
  constexpr int kShare = kBins / kWarp;
  const int lane = threadIdx.x % kWarp;
  int64_t own = 0;
#pragma unroll 16
  for (int i = 0; i < kShare; ++i) own += counts[lane * kShare + (i + lane) % kShare];
  const int64_t through = SumThroughLane(own);
  rank = rank_among(__shfl_sync(~0U, through, kWarp - 1));
  const int share = LaneOf(own, through, rank) * kShare;

  static_assert(kShare == 2 * kWarp);
  own = int64_t{0} + counts[share + 2 * lane] + counts[share + 2 * lane + 1];
  const int pair = share + 2 * LaneOf(own, SumThroughLane(own), rank);
  const int64_t first = counts[pair];
  if (rank < first) return pair;
  rank -= first;
  return pair + 1;
}

template <typename Picker, int kWanted>
__global__ void __launch_bounds__(kMaxThreads, 2)
    Narrow(const __grid_constant__ Picker picker, Tiling tiling, Round round) {
  using Key = Picker::Key;
  constexpr int kBits = 8 * sizeof(typename Picker::Bits);
  Progress& progress = *SharedMemory<Progress>();
  auto* const counts = reinterpret_cast<unsigned*>(&progress + 1);
  const int bins = round.wanted * kBins;
  const int warp = threadIdx.x / kWarp;
  const bool tiled = tiling.tiles > 1;
  const int64_t line = blockIdx.x / tiling.tiles;
  const int64_t first = blockIdx.x % tiling.tiles * tiling.tile;
  unsigned long long* const sums = tiling.sums + line * bins;
  if (threadIdx.x == 0) progress = tiled ? tiling.progress[line] : Progress{};

  for (int unknown = round.from_bits; unknown > round.to_bits; unknown -= kDigitBits) {
    const int shift = max(unknown - kDigitBits, 0);
    for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();
    Key wanted[kWanted];
#pragma unroll
    for (int i = 0; i < kWanted; ++i) wanted[i] = progress.keys[i < round.wanted ? i : 0];
    const Key own = progress.keys[min(warp, kWanted - 1)];
    CountDigits(picker, picker.Line(line) + first * picker.layout.inner,
                min(tiling.tile, picker.layout.length - first), wanted,
                unknown == kBits ? Key{0} : ~Key{0} << unknown, shift, counts);
    __syncthreads();

    if (tiled) {
      for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) {
        if (counts[bin] != 0) atomicAdd(&sums[bin], counts[bin]);
      }
      __threadfence();
      __syncthreads();
      const bool last = threadIdx.x == 0 &&
                        atomicAdd(&tiling.progress[line].finished_tiles, 1) == tiling.tiles - 1;
      if (!__syncthreads_or(last)) return;
      __threadfence();
    }
    if (warp < round.wanted) {
      const auto rank_among = [&](int64_t total) {
        if (unknown < kBits) return progress.ranks[warp];
        if (threadIdx.x == 0) progress.count = total;
        const auto ranks = picker.RanksOf(round.first_quantile + warp / 2, total);
        return warp % 2 == 0 ? ranks.lower : ranks.upper;
      };
      const int offset = FirstWith(own, wanted) * kBins;
      int64_t rank = 0;
      const Key digit = tiled ? DigitOf(sums + offset, rank_among, rank)
                              : DigitOf(counts + offset, rank_among, rank);
      __syncwarp();
      if (threadIdx.x % kWarp == 0) {
        progress.keys[warp] = own | digit << shift;
        progress.ranks[warp] = rank;
      }
    }
    __syncthreads();
  }

  if (round.to_bits > 0) {
    for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) sums[bin] = 0;
    if (threadIdx.x != 0) return;
    progress.finished_tiles = 0;
    tiling.progress[line] = progress;
  } else if (2 * static_cast<int>(threadIdx.x) < round.wanted) {
    picker.Write(round.first_quantile + threadIdx.x, line, progress.count,
                 progress.keys[2 * threadIdx.x], progress.keys[2 * threadIdx.x + 1]);
  }
}

template <typename Picker>
absl::Status Select(const CudaContext& cuda, const Picker& picker, void* memory) {
  ScratchCursor scratch(memory);
  const Tiling tiling(picker.layout, picker.quantiles, scratch);
  for (int quantile = 0; quantile < picker.quantiles; quantile += kAtOnce) {
    Round round{.first_quantile = quantile,
                .wanted = 2 * std::min(picker.quantiles - quantile, kAtOnce),
                .to_bits = 8 * sizeof(typename Picker::Bits)};
    const Grid grid{picker.layout.lines() * tiling.tiles,
                    dim3(picker.layout.length < 32 * kMaxThreads ? kMaxThreads / 2 : kMaxThreads),
                    static_cast<int>(sizeof(Progress) + round.wanted * kBins * sizeof(unsigned))};
    if (tiling.tiles > 1)
      RETURN_IF_ERROR(Clear(cuda, reinterpret_cast<char*>(tiling.progress), tiling.bytes));
    while (round.to_bits > 0) {
      round.from_bits = round.to_bits;
      round.to_bits = tiling.tiles > 1 ? std::max(round.from_bits - kDigitBits, 0) : 0;
      RETURN_IF_ERROR(Launch(cuda, grid,
                             round.wanted == 2 ? Narrow<Picker, 2> : Narrow<Picker, kMaxWanted>,
                             picker, tiling, round));
    }
  }
  return absl::OkStatus();
}

}  // namespace gpulane::by_digits
