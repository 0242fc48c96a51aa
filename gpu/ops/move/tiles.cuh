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

// A cell of a tile, whose cells are numbered along one side and then across it. Sides are powers of
// two, so a thread's cells are its first one plus steps that are the same for all threads.
struct Cell {
  GPULANE_HOST_DEVICE static Cell At(int number, int bits, int64_t along_stride,
                                     int64_t across_stride, int along_pitch, int across_pitch) {
    const int across = number >> bits;
    const int along = number - (across << bits);
    return {along * along_stride + across * across_stride,
            along * along_pitch + across * across_pitch, along, across};
  }

  int64_t offset;
  // In shared memory.
  int place;
  int along;
  int across;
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
    for (int i = 0; i < items; ++i) {
      tiling.read_steps[i] = tiling.ReadCell(i * kThreads);
      tiling.written_steps[i] = tiling.WrittenCell(i * kThreads);
    }
    return tiling;
  }

  GPULANE_HOST_DEVICE Cell ReadCell(int number) const {
    return Cell::At(number, read.bits, read.input_stride, written.input_stride, 1, pitch);
  }
  GPULANE_HOST_DEVICE Cell WrittenCell(int number) const {
    return Cell::At(number, written.bits, 1, read.result_stride, pitch, 1);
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
  Cell read_steps[kItems<char>];
  Cell written_steps[kItems<char>];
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
  const int rows = min(written.length - first_written, int64_t{1} << written.bits);
  const int columns = min(read.length - first_read, int64_t{1} << read.bits);
  Bits* const tile = SharedMemory<Bits>();

  const Cell from = tiling.ReadCell(threadIdx.x);
  input += from.offset;
  Bits values[kItems<Bits>];
#pragma unroll
  for (int i = 0; i < kItems<Bits>; ++i) {
    const Cell& step = tiling.read_steps[i];
    const bool inside = step.across < rows - from.across && step.along < columns - from.along;
    values[i] = inside ? input[step.offset] : 0;
  }
#pragma unroll
  for (int i = 0; i < kItems<Bits>; ++i) tile[from.place + tiling.read_steps[i].place] = values[i];
  __syncthreads();

  const Cell to = tiling.WrittenCell(threadIdx.x);
  result += to.offset;
#pragma unroll
  for (int i = 0; i < kItems<Bits>; ++i) {
    const Cell& step = tiling.written_steps[i];
    values[i] = tile[to.place + step.place];
    if (step.along < rows - to.along && step.across < columns - to.across)
      result[step.offset] = values[i];
  }
}

template <typename Bits>
absl::Status Run(const CudaContext& cuda, const Tiling& tiling, const Bits* input, Bits* result) {
  const Grid grid{tiling.planes * tiling.written.tiles * tiling.read.tiles, dim3(kThreads),
                  (tiling.pitch << tiling.written.bits) * int{sizeof(Bits)}};
  return Launch(cuda, grid, MoveTile<Bits>, tiling, input, result);
}

}  // namespace gpulane::move_tiles
