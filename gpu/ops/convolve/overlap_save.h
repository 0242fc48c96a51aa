// How both devices cut a convolution into blocks for the FFT.
//
// A block's circular convolution with the mask is right for all but taps - 1 of its positions along
// each axis, so blocks overlap by that much. The mask is real, so two blocks go through one complex
// transform, as its real and its imaginary part. Such a pair is always neighbours along x: one
// signal's rounding errors never reach another.
//
// Two dimensions need no transform of their own. With a block's rows laid end to end, and the
// mask's rows at the same distance, a 1-D convolution gives the 2-D one wherever the mask does not
// hang over the block's edge.
#pragma once

#include "gpu/ops/convolve/geometry.h"

namespace gpulane {

// "auto" leaves smaller masks to the algorithms whose rounding errors stay within a window.
inline constexpr int64_t kMinAutoFftTaps = 16;

// What the FFT would need, where its blocks would be too large.
absl::Status TooLargeForFft();

class OverlapSave {
 public:
  struct Axis {
    // A block's length is 2^bits, and it gives `step` outputs.
    int bits = 0;
    int64_t step = 1;
    int64_t blocks = 1;

    GPULANE_HOST_DEVICE int64_t size() const { return int64_t{1} << bits; }
  };

  // Two blocks, by their first outputs: (y, x) and (y, x + step).
  struct Pair {
    Plane plane;
    int64_t y;
    int64_t x;
  };

  // With the blocks that suit a library's transform, or with these, which must hold the mask.
  explicit OverlapSave(const Geometry& geometry);
  OverlapSave(const Geometry& geometry, int y_bits, int x_bits);

  // No pair of blocks that either device chooses has more samples.
  static double MostInTransform(const Geometry& geometry);

  bool Fits() const;

  GPULANE_HOST_DEVICE const Geometry& geometry() const { return g_; }
  GPULANE_HOST_DEVICE const Axis& y() const { return y_; }
  GPULANE_HOST_DEVICE const Axis& x() const { return x_; }
  GPULANE_HOST_DEVICE int bits() const { return y_.bits + x_.bits; }
  // Elements in a block, which has rows of x().size().
  GPULANE_HOST_DEVICE int64_t size() const { return y_.size() * x_.size(); }

  int64_t pairs() const { return g_.planes() * y_.blocks * CeilDiv(x_.blocks, 2); }
  int64_t pairs_per_channel() const { return g_.channels > 0 ? pairs() / g_.channels : 0; }

  // One of those that share the mask of `channel`.
  GPULANE_HOST_DEVICE Pair PairAt(int64_t channel, int64_t index) const {
    const int64_t across = CeilDiv(x_.blocks, 2);
    const int64_t row = index / across;
    int64_t plane = row / y_.blocks;
    const int64_t y = (row - plane * y_.blocks) * y_.step;
    if (g_.channels > 1) {
      const int64_t run = g_.channel_planes;
      plane = (plane / run * g_.channels + channel) * run + plane % run;
    }
    return {g_.PlaneAt(plane), y, (index - row * across) * 2 * x_.step};
  }

  // Element `at` of the block that a pair is correlated with. It includes the inverse transform's
  // 1 / size.
  template <typename T>
  GPULANE_HOST_DEVICE T Tap(const T* mask, int64_t channel, int64_t at) const {
    const int64_t ty = at >> x_.bits;
    const int64_t tx = at & (x_.size() - 1);
    if (ty >= g_.y.taps || tx >= g_.x.taps) return 0;
    return mask[g_.mask_first + channel + ty * g_.y.mask_stride + tx * g_.x.mask_stride] *
           (1 / static_cast<T>(size()));
  }

  int64_t taps() const { return g_.y.taps * g_.x.taps; }

  // Where element `at` of a pair's first or second block lies among the outputs.
  struct Place {
    int64_t y;
    int64_t x;
    // Whether it is one, and not part of the overlap or past the end.
    bool kept;
  };

  GPULANE_HOST_DEVICE Place PlaceOf(const Pair& pair, int half, int64_t at) const {
    const int64_t row = at >> x_.bits;
    const int64_t column = at & (x_.size() - 1);
    const int64_t y = pair.y + row;
    const int64_t x = pair.x + half * x_.step + column;
    return {y, x, row < y_.step && column < x_.step && y < g_.y.outputs && x < g_.x.outputs};
  }

  // That element's input, or 0 where no output needs it.
  template <typename T>
  GPULANE_HOST_DEVICE T Sample(const T* input, const Pair& pair, int half, int64_t at) const {
    const auto [y, x, kept] = PlaceOf(pair, half, at);
    if (y >= g_.y.outputs + g_.y.taps - 1 || x >= g_.x.outputs + g_.x.taps - 1 ||
        pair.x + half * x_.step >= g_.x.outputs) {
      return 0;
    }
    const int64_t offset = g_.ExtendedOffset(y + g_.y.origin, x + g_.x.origin);
    return offset == kOutside ? 0 : input[pair.plane.input + offset];
  }

 private:
  Geometry g_;
  Axis y_;
  Axis x_;
};

}  // namespace gpulane
