// Any rank in any window. A tile's keys are sorted once, which gives each an ordinal. A window is
// then a set of bits, and the wanted element is the one with `rank` set bits below its own. A step
// along one axis changes only the two ends of each run, and moves that element little.
#pragma once

#include <bit>
#include <cstdint>

#include "gpu/ops/rank/ranking.h"

namespace gpulane {

// A window's ordinals, in words that are `stride` apart.
class OrdinalSet {
 public:
  GPULANE_HOST_DEVICE OrdinalSet(uint32_t* words, int stride, int count)
      : words_(words), stride_(stride) {
    for (int word = 0; word < count; ++word) At(word) = 0;
  }

  GPULANE_HOST_DEVICE void Insert(uint32_t ordinal) { below_ += Toggle(ordinal); }
  GPULANE_HOST_DEVICE void Remove(uint32_t ordinal) { below_ -= Toggle(ordinal); }

  // It searches from where the last search ended.
  GPULANE_HOST_DEVICE int Find(int rank) {
    while (below_ > rank) below_ -= Count(At(--word_));
    uint32_t bits = At(word_);
    for (; below_ + Count(bits) <= rank; bits = At(++word_)) below_ += Count(bits);
    for (int skipped = below_; skipped < rank; ++skipped) bits &= bits - 1;
    return 32 * word_ + Count((bits & -bits) - 1);
  }

 private:
  GPULANE_HOST_DEVICE static int Count(uint32_t bits) {
#ifdef __CUDA_ARCH__
    return __popc(bits);
#else
    return std::popcount(bits);
#endif
  }

  GPULANE_HOST_DEVICE uint32_t& At(int word) const {
    const int place = word * stride_;
    return words_[place];
  }

  // Gives 1 if it lies below the word that was searched last.
  GPULANE_HOST_DEVICE int Toggle(uint32_t ordinal) {
    const auto word = static_cast<int>(ordinal / 32);
    At(word) ^= 1U << ordinal % 32;
    return word < word_ ? 1 : 0;
  }

  uint32_t* words_;
  int stride_;
  int word_ = 0;
  // The bits that are set before that word.
  int below_ = 0;
};

// A tile's outputs, as strips along one axis.
struct Strips {
  // Tiles large enough that their halos do not dominate, and small enough that a window's bits lie
  // close together. Strips are about as long as `length` says for the window's elements and runs.
  static absl::StatusOr<Strips> Of(const Ranking& ranking,
                                   int64_t (*length)(int64_t count, int64_t runs));

  // For a launch's Cost.
  double MultiplyAdds(const Ranking& ranking) const;

  GPULANE_HOST_DEVICE int words() const { return (tiling.size() + 31) / 32; }
  GPULANE_HOST_DEVICE int in_tile() const {
    return tiling.outputs() / tiling.outputs(axis) * pieces;
  }

  // Calls emit(offset in the result, ordinal) for each output of one strip. `ordinals` are the
  // tile's, `runs` Ranking::Runs() along `axis`, and `bits` has room for words().
  template <typename Ordinal, typename Emit>
  GPULANE_HOST_DEVICE void Slide(int64_t tile, int strip, const Ordinal* __restrict__ ordinals,
                                 const WindowRun* __restrict__ runs, uint32_t* bits,
                                 int bits_stride, Emit emit) const {
    int64_t output = 0;
    int64_t count = 0;
    for (int a = tiling.window().rank - 1; a >= 0; --a) {
      const WindowAxis& along = tiling.window().axes[a];
      const int choices = a == axis ? pieces : tiling.outputs(a);
      const int within = strip % choices * (a == axis ? length : 1);
      strip /= choices;
      const int64_t position = tiling.TakeCorner(a, tile) + within;
      const int64_t left = std::min<int64_t>(along.part.end - position, tiling.outputs(a) - within);
      if (left <= 0) return;
      if (a == axis) count = left < length ? left : length;
      output += position * along.output_stride;
      ordinals += within * int64_t{tiling.pitch(a)};
    }

    const int64_t step = tiling.pitch(axis);
    OrdinalSet window(bits, bits_stride, words());
    for (int r = 0; r < run_count; ++r) {
      for (int i = 0; i < runs[r].length; ++i) window.Insert(ordinals[runs[r].place + i * step]);
    }
    for (;; ordinals += step, output += tiling.window().axes[axis].output_stride) {
      emit(output, window.Find(rank));
      if (--count == 0) return;
      for (int r = 0; r < run_count; ++r) {
        const auto [place, run_length] = runs[r];
        window.Remove(ordinals[place]);
        window.Insert(ordinals[place + run_length * step]);
      }
    }
  }

  Tiling tiling;
  int rank;
  int axis;
  // Of a strip, and how many of those make a line of a tile.
  int length;
  int pieces;
  // Of the window, along the axis.
  int run_count;
};

}  // namespace gpulane
