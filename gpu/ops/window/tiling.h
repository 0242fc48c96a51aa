// Cuts a window's outputs into boxes. A tile is such a box with its halo, copied into fast memory,
// where no boundary is left and each tap is at a fixed distance from its output's place.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gpu/ops/window/window.h"

namespace gpulane {

// Rows run along the window's last axis. Tiles and their rows are numbered in C order.
class Tiling {
 public:
  // The tiles that waste least on their halos, among those that `fits` accepts. They have at least
  // `width` outputs in a row if the window has. Nothing if even one output's box does not fit.
  static std::optional<Tiling> Largest(const Window& window, int width,
                                       absl::FunctionRef<bool(const Tiling&)> fits);

  // Tiles of the same shape, for a Restricted() window.
  Tiling For(const Window& window) const;

  GPULANE_HOST_DEVICE const Window& window() const { return window_; }
  GPULANE_HOST_DEVICE int64_t count() const { return count_; }

  // Along one axis: a tile's outputs, and the distance between neighbours in its memory.
  GPULANE_HOST_DEVICE int outputs(int axis) const { return Length(outputs_[axis]); }
  GPULANE_HOST_DEVICE int pitch(int axis) const { return pitch_[axis]; }
  // The distance between taps.
  int step(int axis) const { return pitch_[axis] * static_cast<int>(window_.axes[axis].spacing); }

  // Of a whole tile: its elements, and its outputs.
  GPULANE_HOST_DEVICE int size() const { return size_; }
  GPULANE_HOST_DEVICE int outputs() const { return output_count_; }

  // Of its rows, and of its rows of outputs.
  GPULANE_HOST_DEVICE const Divisor& width() const { return extent_[window_.rank - 1]; }
  GPULANE_HOST_DEVICE const Divisor& output_width() const { return outputs_[window_.rank - 1]; }
  GPULANE_HOST_DEVICE int rows() const { return rows_; }
  GPULANE_HOST_DEVICE int output_rows() const { return output_rows_; }

  // A launch's rows should begin at a multiple of this, or tiles would be cut short.
  int64_t granule() const { return CeilDiv(outputs(1), window_.axes[1].spacing); }

  // The first output of a tile along `axis`. Call it for each axis from the last, with one `tile`,
  // off which it takes the coordinates.
  GPULANE_HOST_DEVICE int64_t TakeCorner(int axis, int64_t& tile) const {
    return window_.axes[axis].part.begin + tiles_[axis].Split(tile) * outputs(axis);
  }
  GPULANE_HOST_DEVICE int64_t FirstColumn(int64_t tile) const {
    return TakeCorner(window_.rank - 1, tile);
  }

  // Where the input's row lies that holds one of a tile's, or kOutside.
  GPULANE_HOST_DEVICE int64_t InputRow(int64_t tile, int64_t row) const {
    TakeCorner(window_.rank - 1, tile);
    int64_t offset = 0;
    for (int a = window_.rank - 2; a >= 0; --a) {
      const WindowAxis& axis = window_.axes[a];
      const int64_t position = TakeCorner(a, tile) + axis.origin + extent_[a].Split(row);
      offset = Combine(offset, axis.Locate(position, window_.boundary));
    }
    return offset;
  }

  // Where the result's row lies whose windows begin in one of a tile's, or kOutside.
  GPULANE_HOST_DEVICE int64_t OutputRowFrom(int64_t tile, int64_t row) const {
    TakeCorner(window_.rank - 1, tile);
    int64_t offset = 0;
    for (int a = window_.rank - 2; a >= 0; --a) {
      const int64_t within = extent_[a].Split(row);
      const int64_t position = TakeCorner(a, tile) + within;
      if (within >= outputs(a) || position >= window_.axes[a].part.end) return kOutside;
      offset += position * window_.axes[a].output_stride;
    }
    return offset;
  }

  struct OutputRow {
    // Where the result's row lies, or kOutside if the launch does not compute it.
    int64_t offset;
    // Where the first tap of its first output is in the tile.
    int place;
  };
  GPULANE_HOST_DEVICE OutputRow OutputRowAt(int64_t tile, int64_t row) const {
    TakeCorner(window_.rank - 1, tile);
    OutputRow found = {};
    for (int a = window_.rank - 2; a >= 0; --a) {
      const WindowAxis& axis = window_.axes[a];
      const int64_t within = outputs_[a].Split(row);
      const int64_t position = TakeCorner(a, tile) + within;
      found.offset = Combine(found.offset,
                             position < axis.part.end ? position * axis.output_stride : kOutside);
      found.place += static_cast<int>(within) * pitch_[a];
    }
    return found;
  }

  // A row of the box's taps: how far its first is from an output's place, and from the mask's
  // first.
  struct TapRow {
    int place;
    int64_t mask;
  };
  GPULANE_HOST_DEVICE TapRow TapRowAt(int row) const {
    TapRow found = {};
    for (int a = window_.rank - 2; a > 0; --a) {
      const auto taps = static_cast<int>(window_.axes[a].taps);
      if (taps == 1) continue;
      found.place += row % taps * pitch_[a];
      found.mask += row % taps * window_.axes[a].mask_stride;
      row /= taps;
    }
    return found;
  }

 private:
  // Gives each axis so many outputs. False if the tile would have 2^30 elements or more.
  bool Shape(const Window& window, std::span<const int64_t> outputs);

  GPULANE_HOST_DEVICE static int Length(const Divisor& axis) {
    return static_cast<int>(axis.value());
  }

  Window window_;
  AxisLengths tiles_;
  AxisLengths outputs_;
  AxisLengths extent_;
  int pitch_[Window::kMaxAxes] = {};
  int64_t count_ = 0;
  int size_ = 0;
  int output_count_ = 0;
  int rows_ = 0;
  int output_rows_ = 0;
};

}  // namespace gpulane
