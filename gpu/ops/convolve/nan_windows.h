// A transform would spread a NaN over its whole block, where it should touch only the windows that
// hold it. So a block is transformed with zeros for its NaNs, and those outputs are marked
// afterwards.
//
// To find them, a bit is set for each NaN of the block. Each round then ORs those bits with
// themselves, shifted back by as much as they cover already, until a bit stands for the whole
// window that begins there. That is a round for each doubling of the mask's length.
#pragma once

#include <algorithm>
#include <cstdint>

#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {

// A bit for each element of one or more blocks, from the lowest up.
using BitWord = uint32_t;
inline constexpr int kWordBits = 32;

class WindowShifts {
 public:
  GPULANE_HOST_DEVICE explicit WindowShifts(const OverlapSave& blocks) : blocks_(blocks) {}

  // The next round's, or 0 after the last.
  GPULANE_HOST_DEVICE int Next() {
    const Geometry& g = blocks_.geometry();
    return columns_ < g.x.taps ? Grow(columns_, g.x.taps)
                               : Grow(rows_, g.y.taps) << blocks_.x().bits;
  }

 private:
  GPULANE_HOST_DEVICE static int Grow(int& covered, int64_t taps) {
    const int shift = std::min(covered, static_cast<int>(taps) - covered);
    covered += shift;
    return shift;
  }

  const OverlapSave& blocks_;
  int columns_ = 1;
  int rows_ = 1;
};

// Word `index` of `count` after a round. It reads no earlier word. Bits cross the ends of rows and
// of blocks only into outputs that are not kept.
GPULANE_HOST_DEVICE BitWord WidenedWord(const BitWord* words, int count, int index, int shift) {
  const int from = index + shift / kWordBits;
  const uint64_t low = from < count ? words[from] : 0;
  const uint64_t high = from + 1 < count ? words[from + 1] : 0;
  return words[index] | static_cast<BitWord>((high << kWordBits | low) >> shift % kWordBits);
}

}  // namespace gpulane
