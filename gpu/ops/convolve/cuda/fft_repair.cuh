// What follows the rounds of overlap-save if the data was not all finite. The host steers it a
// launch at a time, so that it can be charged for and cancelled.
#pragma once

#include <limits>

#include "gpu/array/convert.h"
#include "gpu/ops/convolve/cuda/direct_sum.cuh"
#include "gpu/ops/convolve/cuda/kernels.cuh"
#include "gpu/ops/convolve/nan_windows.h"

namespace gpulane::fft_repair {

// The most products of one launch. These kernels do one in the time of kSlowness tuned ones.
inline constexpr int64_t kLaunchProducts = int64_t{1} << 32;
inline constexpr double kSlowness = 16;

// What the rounds have met.
struct Findings {
  // Outputs that came out NaN or infinite, though those samples had been kept out: the transform
  // has overflowed, or the mask has an infinity.
  unsigned long long spoilt;
  int nans;
  int infinities;
};

template <typename T>
struct Arrays {
  OverlapSave blocks;
  const T* input;
  const T* mask;
  T* output;
  // For each channel, whether its mask has a NaN. All of its outputs are then NaN, as they should
  // be.
  int* nan_masks;
};

// Some pairs of one channel. Their elements are numbered by pair, block and position.
struct Pairs {
  int64_t channel;
  Range range;
};

struct Element {
  __device__ Element(const OverlapSave& blocks, const Pairs& pairs, int index)
      : at(index & (blocks.size() - 1)),
        half(index / blocks.size() % 2),
        pair(blocks.PairAt(pairs.channel, pairs.range.begin + index / blocks.size() / 2)) {}

  // Null unless position `place` of its block is an output.
  template <typename T>
  __device__ T* Output(const Arrays<T>& a, int64_t place) const {
    const auto [y, x, kept] = a.blocks.PlaceOf(pair, half, place);
    return kept ? a.output + pair.plane.output + a.blocks.geometry().OutputOffset(y, x) : nullptr;
  }

  int at;
  int half;
  OverlapSave::Pair pair;
};

template <typename T>
__global__ void SumSpoilt(const __grid_constant__ Arrays<T> a, Range outputs) {
  const Geometry& g = a.blocks.geometry();
  const int64_t output = outputs.begin + ThreadIndex();
  if (output >= outputs.end || isfinite(a.output[output])) return;
  if (a.nan_masks[g.FirstTap(output) - g.mask_first] != 0) return;
  int64_t index = output;
  const int64_t inner = NextCoordinate(index, g.inner);
  const int64_t x = NextCoordinate(index, g.x.outputs);
  const int64_t mid = NextCoordinate(index, g.middle);
  const int64_t y = NextCoordinate(index, g.y.outputs);
  a.output[output] = DirectSum(g, a.input, a.mask, g.PlaneAt(index, mid, inner), y, x);
}

// Sets the bits of the NaNs. `infinities` gets their count, and then their numbers.
template <typename T>
__global__ void FindNonFinite(const __grid_constant__ Arrays<T> a, Pairs pairs, int count,
                              BitWord* nans, int* infinities) {
  const int index = ThreadIndex();
  if (index >= count) return;
  const Element element(a.blocks, pairs, index);
  const T sample = a.blocks.Sample(a.input, element.pair, element.half, element.at);
  const BitWord word = __ballot_sync(~0U, isnan(sample));
  if (index % kWordBits == 0) nans[index / kWordBits] = word;
  if (isinf(sample)) infinities[1 + atomicAdd(infinities, 1)] = index;
}

// A thread for each tap of each infinity. A zero weight, or infinities of both signs, give NaN as
// they do in the direct sum, in whatever order they come.
template <typename T>
__global__ void AddInfinities(const __grid_constant__ Arrays<T> a, Pairs pairs,
                              const int* infinities, Range products) {
  const Geometry& g = a.blocks.geometry();
  int64_t index = products.begin + ThreadIndex();
  if (index >= products.end) return;
  const int64_t tx = NextCoordinate(index, g.x.taps);
  const int64_t ty = NextCoordinate(index, g.y.taps);
  const Element infinity(a.blocks, pairs, infinities[1 + index]);
  const int64_t place = infinity.at - (ty << a.blocks.x().bits) - tx;
  T* output = place >= 0 ? infinity.Output(a, place) : nullptr;
  if (output == nullptr) return;
  const T product =
      a.mask[g.mask_first + pairs.channel + ty * g.y.mask_stride + tx * g.x.mask_stride] *
      a.blocks.Sample(a.input, infinity.pair, infinity.half, infinity.at);
  atomicAdd(output, product);
}

struct Widen {
  __device__ void operator()(int64_t index) const {
    next[index] = WidenedWord(words, count, index, shift);
  }

  const BitWord* words;
  BitWord* next;
  int count;
  int shift;
};

template <typename T>
__global__ void MarkNans(const __grid_constant__ Arrays<T> a, Pairs pairs, int count,
                         const BitWord* marks) {
  const int index = ThreadIndex();
  if (index >= count || (marks[index / kWordBits] >> index % kWordBits & 1) == 0) return;
  const Element element(a.blocks, pairs, index);
  if (T* output = element.Output(a, element.at)) *output = std::numeric_limits<T>::quiet_NaN();
}

// Calls launch() with pieces of [0, count), and waits for each.
template <typename Launcher>
absl::Status InPieces(const CudaContext& cuda, const KernelArgs& args, int64_t count, int64_t piece,
                      Launcher launch) {
  for (int64_t first = 0; first < count; first += piece) {
    RETURN_IF_ERROR(args.Proceed());
    RETURN_IF_ERROR(launch(Range{first, std::min(first + piece, count)}));
    RETURN_IF_ERROR(Await(cuda));
  }
  return absl::OkStatus();
}

// Gives each spoilt output the direct sum. No NaN or infinity has been put back yet.
template <typename T>
absl::Status SumSpoiltDirectly(const CudaContext& cuda, const Arrays<T>& a, int64_t spoilt,
                               const KernelArgs& args) {
  // Fewer would leave most of the GPU idle.
  constexpr int64_t kLeastOutputs = 1 << 16;
  const int64_t taps = a.blocks.taps();
  RETURN_IF_ERROR(
      args.Proceed(kSlowness * static_cast<double>(spoilt) * static_cast<double>(taps)));
  return InPieces(cuda, args, args.results[0].spec.count(),
                  std::max(kLaunchProducts / taps, kLeastOutputs), [&](Range outputs) {
                    return Launch(cuda, GridFor(outputs.size()), SumSpoilt<T>, a, outputs);
                  });
}

// Puts the NaNs and infinities of some pairs back. `words` has room for two bits of each of their
// elements, and `infinities` for an int of each and one more.
template <typename T>
absl::Status PutBack(const CudaContext& cuda, const Arrays<T>& a, Pairs pairs, Findings found,
                     BitWord* words, int* infinities, const KernelArgs& args) {
  const int count = static_cast<int>(2 * pairs.range.size() * a.blocks.size());
  RETURN_IF_ERROR(args.Proceed());
  RETURN_IF_ERROR(Clear(cuda, infinities));
  RETURN_IF_ERROR(
      Launch(cuda, GridFor(count), FindNonFinite<T>, a, pairs, count, words, infinities));
  if (found.infinities != 0) {
    int listed = 0;
    RETURN_IF_ERROR(ReadBack(cuda, infinities, std::span(&listed, 1)));
    const int64_t products = listed * a.blocks.taps();
    RETURN_IF_ERROR(args.Proceed(kSlowness * static_cast<double>(products)));
    RETURN_IF_ERROR(InPieces(cuda, args, products, kLaunchProducts, [&](Range piece) {
      return Launch(cuda, GridFor(piece.size()), AddInfinities<T>, a, pairs, infinities, piece);
    }));
  }
  if (found.nans == 0) return absl::OkStatus();
  const int word_count = count / kWordBits;
  BitWord* next = words + word_count;
  WindowShifts shifts(a.blocks);
  while (const int shift = shifts.Next()) {
    RETURN_IF_ERROR(ForEachIndex(cuda, word_count, Widen{words, next, word_count, shift}));
    std::swap(words, next);
  }
  return Launch(cuda, GridFor(count), MarkNans<T>, a, pairs, count, words);
}

}  // namespace gpulane::fft_repair
