#include "gpu/ops/window/tiling.h"

#include <algorithm>
#include <array>

namespace gpulane {
namespace {

constexpr int64_t kMaxSize = 1 << 30;

using Lengths = std::array<int64_t, Window::kMaxAxes>;

}  // namespace

std::optional<Tiling> Tiling::Largest(const Window& window, int width,
                                      absl::FunctionRef<bool(const Tiling&)> fits) {
  Lengths outputs;
  outputs.fill(1);
  Tiling tiling;
  const auto fits_with = [&](int axis, int64_t length) {
    Lengths tried = outputs;
    tried[axis] = length;
    return tiling.Shape(window, tried) && fits(tiling);
  };
  // By bisection, up to `wanted`. It tells whether the axis may yet grow further.
  const auto grow = [&](int axis, int64_t wanted) {
    int64_t most = std::min(wanted, window.axes[axis].outputs);
    if (most > outputs[axis] && fits_with(axis, most)) outputs[axis] = most;
    while (outputs[axis] < most) {
      const int64_t middle = (outputs[axis] + most + 1) / 2;
      if (fits_with(axis, middle)) {
        outputs[axis] = middle;
      } else {
        most = middle - 1;
      }
    }
    return outputs[axis] == wanted;
  };
  if (!fits_with(0, 1)) return std::nullopt;

  std::array<bool, Window::kMaxAxes> growing = {};
  std::fill_n(growing.begin(), window.rank, true);
  growing[window.rank - 1] = grow(window.rank - 1, width);
  for (;;) {
    // The axis whose halo weighs most, and of equals the last.
    std::optional<int> best;
    const auto waste = [&](int a) {
      return static_cast<double>(window.axes[a].span()) / static_cast<double>(outputs[a]);
    };
    for (int a = 0; a < window.rank; ++a) {
      if (growing[a] && (!best || waste(a) >= waste(*best))) best = a;
    }
    if (!best) break;
    growing[*best] = grow(*best, 2 * outputs[*best]);
  }
  tiling.Shape(window, outputs);
  return tiling;
}

Tiling Tiling::For(const Window& window) const {
  Lengths lengths = {};
  for (int a = 0; a < window.rank; ++a) lengths[a] = outputs(a);
  Tiling tiling;
  tiling.Shape(window, lengths);
  return tiling;
}

bool Tiling::Shape(const Window& window, std::span<const int64_t> outputs) {
  window_ = window;
  count_ = size_ = output_count_ = 1;
  for (int a = window.rank - 1; a >= 0; --a) {
    const int64_t extent = outputs[a] + window.axes[a].span();
    if (extent >= kMaxSize / size_) return false;
    const int64_t tiles = CeilDiv(window.axes[a].part.size(), outputs[a]);
    tiles_[a] = Divisor(std::max<int64_t>(tiles, 1));
    outputs_[a] = Divisor(outputs[a]);
    extent_[a] = Divisor(extent);
    pitch_[a] = size_;
    count_ *= tiles;
    size_ *= static_cast<int>(extent);
    output_count_ *= static_cast<int>(outputs[a]);
  }
  rows_ = size_ / Length(width());
  output_rows_ = output_count_ / Length(output_width());
  return true;
}

}  // namespace gpulane
