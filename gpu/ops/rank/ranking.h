// Every rank filter in one form, so that kernels know nothing of axes, origins or types.
#pragma once

#include <span>
#include <vector>

#include "gpu/ops/rank/keys.h"
#include "gpu/ops/rank/rank_filter.h"
#include "gpu/ops/window/tiling.h"

namespace gpulane {

// Elements of a window that are neighbours along one axis.
struct WindowRun {
  // In a tile, from an output's place to the first.
  int place;
  int length;
};

struct Ranking {
  // Checks `op`, which has to outlive the result.
  static absl::StatusOr<Ranking> Of(const RankFilter& op, const ArraySpec& input);

  ArraySpec result() const;
  Window window(int64_t max_spacing = Window::kMaxSpacing) const {
    return Window::Over(input, sliding, boundary, max_spacing);
  }

  bool box() const { return footprint.empty(); }
  // A minimum is one too, because its keys are in reverse order.
  bool takes_greatest() const { return rank == count - 1; }

  // The key of the boundary's constant.
  template <typename Bits>
  Bits outside() const {
    return codec.Encode(static_cast<Bits>(constant));
  }

  // The whole window, as runs along one of the tiling's axes.
  std::vector<WindowRun> Runs(const Tiling& tiling, int axis) const;

  // For the greatest in a box: the same along each axis in turn.
  std::vector<Ranking> AxisByAxis() const;

  ArraySpec input;
  // Without those along which the window has one element, unless that would leave none.
  std::vector<SlidingAxis> sliding;
  Boundary boundary;
  uint64_t constant;
  std::span<const uint8_t> footprint;
  // The window's elements, and the wanted one's rank among their keys, from 0.
  int64_t count;
  int64_t rank;
  KeyCodec codec;
};

}  // namespace gpulane
