// Moves whose result runs along another axis than the input does, such as a transpose. A block
// reads a tile along the input's axis into shared memory, and writes it along the result's.
#pragma once

#include <bit>
#include <optional>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/move/index_map.h"

namespace gpulane::move_tiles {

inline constexpr int kThreads = 256;
// Of a thread.
template <typename Bits>
inline constexpr int kItems = std::min<int>(16, 64 / sizeof(Bits));

struct Side {
  int64_t length;
  int64_t input_stride;
  int64_t result_stride;
  // A tile has 2^bits of its positions.
  int bits;
  unsigned tiles;
};

struct Tiling {
  // Nothing if tiles would not help, or would be mostly empty.
  static std::optional<Tiling> Of(const StridedMap& map, int items) {
    int across = 0;
    for (int at = 0; at < map.rank; ++at) {
      const int64_t stride = std::abs(map.axes[at].stride);
      if (map.axes[at].extended) return std::nullopt;
      if (stride != 0 && stride < std::abs(map.axes[across].stride)) across = at;
    }
    const int64_t area = map.axes[0].length.value() * map.axes[across].length.value();
    if (across == 0 || area < kThreads * items / 4) return std::nullopt;

    Tiling tiling;
    tiling.input_planes.offset = map.offset;
    int64_t result_stride = 1;
    for (int at = 0; at < map.rank; result_stride *= map.axes[at++].length.value()) {
      const StridedMap::Axis& axis = map.axes[at];
      if (at == 0 || at == across) {
        (at == 0 ? tiling.written : tiling.read) =
            Side{axis.length.value(), axis.stride, result_stride};
        continue;
      }
      tiling.input_planes.axes[tiling.input_planes.rank++] = axis;
      tiling.result_planes.axes[tiling.result_planes.rank++] = {axis.length, result_stride};
      tiling.planes *= axis.length.value();
    }
    // As square as the two lengths allow.
    const auto bits_for = [](int64_t length) -> int {
      return std::bit_width(uint64_t(length - 1));
    };
    const int bits = bits_for(kThreads * items);
    tiling.written.bits = std::min(bits_for(tiling.written.length),
                                   std::max(bits / 2, bits - bits_for(tiling.read.length)));
    tiling.read.bits = bits - tiling.written.bits;
    for (Side* side : {&tiling.written, &tiling.read})
      side->tiles = CeilDiv(side->length, 1 << side->bits);
    tiling.pitch = (1 << tiling.read.bits) + std::max(1, 32 >> tiling.written.bits);
    return tiling;
  }

  // The axes along which the result and the input run.
  Side written;
  Side read;
  // From a position along all other axes to where its plane begins.
  StridedMap input_planes;
  StridedMap result_planes;
  int64_t planes = 1;
  // In shared memory, from one position along `written` to the next. It keeps a warp's reads in
  // separate banks.
  int pitch;
};

template <typename Bits>
__global__ void __launch_bounds__(kThreads)
    MoveTile(const __grid_constant__ Tiling tiling, const Bits* input, Bits* result) {
  const Side& written = tiling.written;
  const Side& read = tiling.read;
  const int64_t first_written = int64_t{blockIdx.x % written.tiles} << written.bits;
  const int64_t first_read = int64_t{blockIdx.x / written.tiles % read.tiles} << read.bits;
  const unsigned plane = blockIdx.x / written.tiles / read.tiles;
  input += tiling.input_planes.Source(plane) + first_written * written.input_stride +
           first_read * read.input_stride;
  result += tiling.result_planes.Source(plane) + first_written + first_read * read.result_stride;
  const unsigned rows = min(written.length - first_written, int64_t{1} << written.bits);
  const unsigned columns = min(read.length - first_read, int64_t{1} << read.bits);
  Bits* const tile = SharedMemory<Bits>();

  Bits values[kItems<Bits>];
#pragma unroll
  for (int i = 0; i < kItems<Bits>; ++i) {
    const unsigned cell = threadIdx.x + i * kThreads;
    const unsigned row = cell >> read.bits;
    const unsigned column = cell - (row << read.bits);
    const bool inside = row < rows && column < columns;
    values[i] = inside ? input[row * written.input_stride + column * read.input_stride] : 0;
  }
#pragma unroll
  for (int i = 0; i < kItems<Bits>; ++i) {
    const unsigned cell = threadIdx.x + i * kThreads;
    const unsigned row = cell >> read.bits;
    tile[row * tiling.pitch + cell - (row << read.bits)] = values[i];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kItems<Bits>; ++i) {
    const unsigned cell = threadIdx.x + i * kThreads;
    const unsigned column = cell >> written.bits;
    const unsigned row = cell - (column << written.bits);
    if (row < rows && column < columns)
      result[row + column * read.result_stride] = tile[row * tiling.pitch + column];
  }
}

template <typename Bits>
absl::Status Run(const CudaContext& cuda, const Tiling& tiling, const Bits* input, Bits* result) {
  const Grid grid{tiling.planes * tiling.written.tiles * tiling.read.tiles, dim3(kThreads),
                  (tiling.pitch << tiling.written.bits) * int{sizeof(Bits)}};
  return Launch(cuda, grid, MoveTile<Bits>, tiling, input, result);
}

}  // namespace gpulane::move_tiles
