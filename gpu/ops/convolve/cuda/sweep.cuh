// The kernel of "tiled", "cached" and "texture", which differ only in their Reader.
//
// A block computes a tile of one plane, and a thread kOutputs of that, a block apart. The mask is
// applied a patch at a time, so that it may have any size. A Reader has:
//
//   Reader(source, tile)
//   Prepare(patch)               called by all threads, before they read for that patch
//   At<kInside>(patch, y, x)     the extended input, counted from what the patch's first tap meets
//                                at the tile's first output; kInside is Patch::inside
#pragma once

#include "gpu/ops/convolve/cuda/gpu_times.h"
#include "gpu/ops/convolve/cuda/kernels.cuh"
#include "gpu/ops/convolve/cuda/tile.cuh"

namespace gpulane::sweep {

inline constexpr int kThreads = 256;
inline constexpr int kTileOutputs = 1 << kTileBits;
inline constexpr int kOutputs = kTileOutputs / kThreads;

// A patch is one running sum, and so no longer than a chain.
inline constexpr int kPatchTaps = kChainLength<float>;

// A mask that planning has seen, and that fits, is a kernel parameter and so in constant memory.
template <typename T>
struct ConstantMask {
  static constexpr int kCapacity = 2048 / sizeof(T);
  T taps[kCapacity];
};

template <typename T>
struct GlobalMask {
  const T* __restrict__ taps;
};

struct Layout {
  explicit Layout(const Geometry& geometry)
      : g(geometry),
        width_bits(TileWidthBits(g)),
        patch_columns(std::min<int64_t>(g.x.taps, height() > 1 ? 32 : kPatchTaps)),
        patch_rows(std::min<int64_t>({g.y.taps, kPatchTaps / patch_columns, height()})),
        tiles_x(CeilDiv(g.x.window.size(), width())),
        tiles_y(CeilDiv(g.y.window.size(), height())) {}

  __host__ __device__ int width() const { return 1 << width_bits; }
  __host__ __device__ int height() const { return kTileOutputs >> width_bits; }
  int64_t blocks() const { return g.groups.size() * g.middle * g.inner * tiles_y * tiles_x; }

  Geometry g;
  int width_bits;
  int patch_columns;
  int patch_rows;
  int64_t tiles_x;
  int64_t tiles_y;
};

// Where a block works. Neighbouring blocks take interleaved channels, and so share cache lines.
struct Tile {
  __device__ explicit Tile(const Layout& l) : layout(l), g(l.g) {
    unsigned index = blockIdx.x;
    const int64_t inner = NextCoordinate(index, g.inner);
    x = g.x.window.begin + NextCoordinate(index, l.tiles_x) * l.width();
    y = g.y.window.begin + NextCoordinate(index, l.tiles_y) * l.height();
    const int64_t mid = NextCoordinate(index, g.middle);
    plane = g.PlaneAt(g.groups.begin + index, mid, inner);
  }

  // Where At(row, column) lies in the input, or kOutside for a 0.
  template <bool kInside>
  __device__ int64_t Offset(int64_t row, int64_t column) const {
    row += y + g.y.origin;
    column += x + g.x.origin;
    if constexpr (!kInside) {
      row = Locate(row, g.y.length, g.boundary);
      column = Locate(column, g.x.length, g.boundary);
      if (row == kOutside || column == kOutside) return kOutside;
    }
    return plane.input + g.InputOffset(row, column);
  }

  template <bool kInside, typename T>
  __device__ T Read(const T* input, int64_t row, int64_t column) const {
    const int64_t offset = Offset<kInside>(row, column);
    return !kInside && offset == kOutside ? T{0} : input[offset];
  }

  const Layout& layout;
  const Geometry& g;
  Plane plane;
  int64_t y;
  int64_t x;
};

// Some rows and columns of the mask, from tap (y, x).
struct Patch {
  __device__ Patch(const Tile& tile, int64_t first_y, int64_t first_x)
      : y(first_y),
        x(first_x),
        rows(min(int64_t{tile.layout.patch_rows}, tile.g.y.taps - y)),
        columns(min(int64_t{tile.layout.patch_columns}, tile.g.x.taps - x)) {
    const int64_t top = tile.y + tile.g.y.origin + y;
    const int64_t left = tile.x + tile.g.x.origin + x;
    inside = top >= 0 && top + tile.layout.height() + rows - 1 <= tile.g.y.length && left >= 0 &&
             left + tile.layout.width() + columns - 1 <= tile.g.x.length;
  }

  int64_t y;
  int64_t x;
  int rows;
  int columns;
  bool inside;
};

// The row and column in the tile of this thread's output i.
__device__ inline int2 OwnOutput(const Layout& layout, int i) {
  const int index = threadIdx.x + i * kThreads;
  return {index & (layout.width() - 1), index >> layout.width_bits};
}

template <bool kInside, typename T, typename Reader, typename Mask>
__device__ void ApplyPatch(const Tile& tile, const Patch& patch, const Reader& reader,
                           const Mask& mask, Total<T> (&totals)[kOutputs]) {
  const Geometry& g = tile.g;
  const int64_t first = g.FirstTap(tile.plane.output) + patch.x * g.x.mask_stride;
  T sums[kOutputs] = {};
  for (int ty = 0; ty < patch.rows; ++ty) {
    int64_t tap = first + (patch.y + ty) * g.y.mask_stride;
#pragma unroll 2
    for (int tx = 0; tx < patch.columns; ++tx, tap += g.x.mask_stride) {
      const T weight = mask.taps[tap];
#pragma unroll
      for (int i = 0; i < kOutputs; ++i) {
        const int2 own = OwnOutput(tile.layout, i);
        sums[i] += weight * reader.template At<kInside>(patch, own.y + ty, own.x + tx);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kOutputs; ++i) totals[i] += sums[i];
}

template <typename T, typename Reader, typename Mask>
__global__ void __launch_bounds__(kThreads)
    Sweep(const __grid_constant__ Layout layout, typename Reader::Source source,
          const __grid_constant__ Mask mask, T* output) {
  const Tile tile(layout);
  const Geometry& g = layout.g;
  Reader reader(source, tile);
  Total<T> totals[kOutputs] = {};
  for (int64_t y = 0; y < g.y.taps; y += layout.patch_rows) {
    for (int64_t x = 0; x < g.x.taps; x += layout.patch_columns) {
      const Patch patch(tile, y, x);
      reader.Prepare(patch);
      patch.inside ? ApplyPatch<true, T>(tile, patch, reader, mask, totals)
                   : ApplyPatch<false, T>(tile, patch, reader, mask, totals);
    }
  }
#pragma unroll
  for (int i = 0; i < kOutputs; ++i) {
    const int2 own = OwnOutput(layout, i);
    if (tile.y + own.y < g.y.window.end && tile.x + own.x < g.x.window.end) {
      output[tile.plane.output + g.OutputOffset(tile.y + own.y, tile.x + own.x)] = totals[i];
    }
  }
}

// Queues the launch. The Reader needs `shared_elements`.
template <typename T, typename Reader>
absl::Status Run(const CudaContext& cuda, const Layout& layout, typename Reader::Source source,
                 int shared_elements, const KernelArgs& args) {
  const Grid grid{layout.blocks(), dim3(kThreads), shared_elements * int{sizeof(T)}};
  const View& mask = args.operands[1];
  T* output = args.results[0].as<T>();
  if (mask.constant == nullptr || mask.spec.count() > ConstantMask<T>::kCapacity) {
    return Launch(cuda, grid, Sweep<T, Reader, GlobalMask<T>>, layout, source,
                  GlobalMask<T>{mask.as<T>()}, output);
  }
  ConstantMask<T> constant = {};
  std::copy_n(static_cast<const T*>(mask.constant), mask.spec.count(), constant.taps);
  return Launch(cuda, grid, Sweep<T, Reader, ConstantMask<T>>, layout, source, constant, output);
}

}  // namespace gpulane::sweep
