// How the CPU fills a tile and walks its outputs.
#pragma once

#include <algorithm>

#include "gpu/device/cpu/vectors.h"
#include "gpu/ops/window/tiling.h"

namespace gpulane {

// The tile gets convert(element) for each of the input's, and `outside` for a kOutside.
template <typename In, typename T, typename Convert>
void LoadTile(const Tiling& tiling, int64_t index, const In* input, T outside, T* tile,
              Convert convert) {
  const WindowAxis& last = tiling.window().last();
  const int64_t width = tiling.width().value();
  const int64_t first = tiling.FirstColumn(index) + last.origin;
  const int64_t begin = std::clamp<int64_t>(-first, 0, width);
  const int64_t end = std::clamp(last.length - first, begin, width);
  for (int row = 0; row < tiling.rows(); ++row, tile += width) {
    const int64_t offset = tiling.InputRow(index, row);
    if (offset == kOutside) {
      std::fill_n(tile, width, outside);
      continue;
    }
    if (begin < end) MapRun(input + offset + first + begin, end - begin, tile + begin, convert);
    for (const Range beyond : {Range{0, begin}, Range{end, width}}) {
      for (int64_t column = beyond.begin; column < beyond.end; ++column) {
        const int64_t at = last.Locate(first + column, tiling.window().boundary);
        tile[column] = at == kOutside ? outside : convert(input[offset + at]);
      }
    }
  }
}

// Calls visit(place in the tile, offset in the result, count) for each of its rows of outputs.
template <typename Visitor>
void ForEachOutputRow(const Tiling& tiling, int64_t index, Visitor visit) {
  const int64_t first = tiling.FirstColumn(index);
  const int64_t count =
      std::min(tiling.output_width().value(), tiling.window().last().part.end - first);
  for (int row = 0; row < tiling.output_rows(); ++row) {
    const auto [offset, place] = tiling.OutputRowAt(index, row);
    if (offset != kOutside) visit(place, offset + first, count);
  }
}

}  // namespace gpulane
