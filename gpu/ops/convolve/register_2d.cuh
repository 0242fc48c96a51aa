// A block computes one rectangle of one image, for up to kMaxPlanes interleaved channels. A thread
// computes kRows rows of 16 bytes. It reads each input row from shared memory once, and adds it to
// all of its output rows that the mask lays over it.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "gpu/ops/convolve/kernels.cuh"
#include "gpu/ops/convolve/tile.cuh"

namespace gpulane {
namespace register_2d {

inline constexpr int kRows = 8;
inline constexpr int kMaxPlanes = 4;
inline constexpr int kMaxThreads = 192;
inline constexpr int kMaxSharedBytes = 48 << 10;

template <typename T>
struct Parameters {
  Geometry g;
  RegisterArrays<T> arrays;
  // The grid is [images, middle, tiles_y, tiles_x, plane_groups], and a block is
  // [planes, strips, lanes]: z, y and x of threadIdx.
  int tiles_y;
  int tiles_x;
  int plane_groups;
  int row_pitch;
  int plane_pitch;
  int mask_rows;
  // Whether every thread's outputs of a row are one aligned access.
  bool direct_store;
  alignas(16) T weights[kMaxRegisterTaps2d][16];
};

// Where a block works.
struct Place {
  int64_t image;
  int64_t mid;
  int64_t y;
  int64_t x;
  int64_t channel;
  // What of the tile lies within the launch.
  int rows;
  int columns;
  int planes;
};

template <typename T>
__device__ Place FindPlace(const Parameters<T>& p) {
  const Geometry& g = p.g;
  unsigned index = blockIdx.x;
  const auto next = [&](int64_t size) { return NextCoordinate(index, size); };
  Place place;
  place.channel = next(p.plane_groups) * blockDim.z;
  place.x = next(p.tiles_x) * blockDim.x * kWide<T>;
  place.y = g.y.window.begin + next(p.tiles_y) * blockDim.y * kRows;
  place.mid = next(g.middle);
  place.image = g.groups.begin + index;
  place.rows = min(int64_t{blockDim.y * kRows}, g.y.window.end - place.y);
  place.columns = min(int64_t{blockDim.x * kWide<T>}, g.x.outputs - place.x);
  place.planes = min(int64_t{blockDim.z}, p.arrays.channels - place.channel);
  return place;
}

// Calls visit(column, plane) for this thread's share of a tile's columns. Neighbouring threads get
// neighbouring addresses in global memory.
template <typename Visitor>
__device__ void ForOwnColumns(const Place& place, int columns, Visitor visit) {
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int threads = blockDim.x * blockDim.y * blockDim.z;
#pragma unroll 1
  for (unsigned i = thread, end = columns * place.planes; i < end; i += threads) {
    const unsigned column = place.planes == 1 ? i : i / place.planes;
    visit(column, i - column * place.planes);
  }
}

template <typename T>
__device__ void LoadTile(const Parameters<T>& p, const Place& place, int mask_columns, T* tile) {
  const Geometry& g = p.g;
  const T* image = p.arrays.input + g.InputRow(place.image, 0, place.mid) + place.channel;
  const int rows = place.rows + p.mask_rows - 1;
  ForOwnColumns(place, place.columns + mask_columns - 1, [&](int column, int plane) {
    T* to = tile + plane * p.plane_pitch + column;
    const int64_t x = Locate(place.x + g.x.origin + column, g.x.length, g.boundary);
    if (x == kOutside) {
#pragma unroll 1
      for (int row = 0; row < rows; ++row) to[row * p.row_pitch] = 0;
    } else {
      FetchRun(to, p.row_pitch, image + x * g.inner + plane, g.InputRow(0, 1, 0), g.y.length,
               g.boundary, place.y + g.y.origin, 1, rows);
    }
  });
  AwaitTile();
}

template <int kWidth, typename T>
__device__ void ApplyRow(const Parameters<T>& p, int row, int first_mask_row, int mask_rows,
                         const T* samples, T (&sums)[kRows][kWide<T>]) {
  T window[RoundUp(kWidth + kWide<T> - 1, kWide<T>)];
#pragma unroll
  for (int i = 0; i < kWidth + kWide<T> - 1; i += kWide<T>) LoadWide(&window[i], samples + i);
#pragma unroll
  for (int y = 0; y < kRows; ++y) {
    if (row - y < 0 || row - y >= mask_rows) continue;
#pragma unroll
    for (int t = 0; t < kWidth; ++t) {
      const T weight = p.weights[first_mask_row + row - y][t];
#pragma unroll
      for (int x = 0; x < kWide<T>; ++x) sums[y][x] = fma(weight, window[t + x], sums[y][x]);
    }
  }
}

// Applies `count` rows of the mask from `first`. kUnrolled says that `count` is a constant.
template <int kWidth, bool kUnrolled, typename T>
__device__ void ApplyRows(const Parameters<T>& p, int first, int count, const T* samples,
                          T (&sums)[kRows][kWide<T>]) {
  constexpr int kUnroll = kUnrolled ? kRows + kMaxRegisterTaps2d : 1;
#pragma unroll kUnroll
  for (int row = 0; row < kRows + count - 1; ++row) {
    ApplyRow<kWidth>(p, row, first, count, samples + (first + row) * p.row_pitch, sums);
  }
}

template <int kWidth, int kHeight, typename T>
__device__ void ApplyMask(const Parameters<T>& p, const T* samples, T (&sums)[kRows][kWide<T>]) {
  constexpr int kChainRows = kMaxChain<T> / kWidth;
  const int rows = kHeight > 0 ? kHeight : p.mask_rows;
  ApplyRows<kWidth, (kHeight > 0)>(p, 0, min(rows, kChainRows), samples, sums);
  if (kChainRows < kMaxRegisterTaps2d && rows > kChainRows) {
    T late[kRows][kWide<T>] = {};
    ApplyRows<kWidth, false>(p, kChainRows, rows - kChainRows, samples, late);
#pragma unroll
    for (int i = 0; i < kRows * kWide<T>; ++i) {
      sums[i / kWide<T>][i % kWide<T>] += late[i / kWide<T>][i % kWide<T>];
    }
  }
}

template <typename T>
__device__ void StoreTile(const Parameters<T>& p, const Place& place,
                          const T (&sums)[kRows][kWide<T>], T* tile, T* own) {
  const Geometry& g = p.g;
  const int64_t row_stride = g.OutputRow(0, 1, 0);
  T* output = p.arrays.output + g.OutputRow(place.image, place.y, place.mid) + place.x * g.inner +
              place.channel;
  if (p.direct_store) {
    const int column = threadIdx.x * kWide<T>;
    if (column >= place.columns) return;
    const int first = threadIdx.y * kRows;
    output += first * row_stride + column;
#pragma unroll
    for (int y = 0; y < kRows; ++y, output += row_stride) {
      if (first + y < place.rows) StoreWide(output, sums[y]);
    }
    return;
  }
  // Otherwise through the tile, so that a warp writes neighbouring addresses.
  __syncthreads();
#pragma unroll
  for (int y = 0; y < kRows; ++y) StoreWide(own + y * p.row_pitch, sums[y]);
  __syncthreads();
  ForOwnColumns(place, place.columns, [&](int column, int plane) {
    StoreRun(tile + plane * p.plane_pitch + column, p.row_pitch, output + column * g.inner + plane,
             row_stride, place.rows);
  });
}

// A kHeight of 0 stands for any height.
template <typename T, int kWidth, int kHeight>
__global__ void __launch_bounds__(kMaxThreads) Register2d(const __grid_constant__ Parameters<T> p) {
  T* tile = SharedMemory<T>();
  const Place place = FindPlace(p);
  LoadTile(p, place, kWidth, tile);

  T* own = tile + threadIdx.z * p.plane_pitch + threadIdx.y * kRows * p.row_pitch +
           threadIdx.x * kWide<T>;
  T sums[kRows][kWide<T>] = {};
  ApplyMask<kWidth, kHeight>(p, own, sums);
  StoreTile(p, place, sums, tile, own);
}

template <typename T>
using Kernel = void (*)(Parameters<T>);

template <typename T>
Kernel<T> KernelFor(int64_t height, int64_t width) {
  // The commonest masks are unrolled whole.
  if (height == 3 && width == 3) return Register2d<T, 3, 3>;
  if (height == 5 && width == 5) return Register2d<T, 5, 5>;
  if (height == 7 && width == 7) return Register2d<T, 7, 7>;
  return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array<Kernel<T>, kMaxRegisterTaps2d>{Register2d<T, kIndex + 1, 0>...}[width - 1];
  }(std::make_integer_sequence<int, kMaxRegisterTaps2d>());
}

}  // namespace register_2d

template <typename T>
absl::Status ConvolveRegister2d(const CudaContext& cuda, const Geometry& g,
                                const RegisterArrays<T>& arrays) {
  using register_2d::kRows;
  register_2d::Parameters<T> p{.g = g,
                               .arrays = arrays,
                               .mask_rows = static_cast<int>(g.y.taps),
                               .direct_store = g.inner == 1 && g.x.outputs % kWide<T> == 0};
  for (int y = 0; y < g.y.taps; ++y) {
    for (int x = 0; x < g.x.taps; ++x) {
      p.weights[y][x] = arrays.mask[y * g.y.mask_stride + x * g.x.mask_stride];
    }
  }

  // With more planes a tile is smaller, to fit shared memory.
  p.plane_groups = CeilDiv(arrays.channels, register_2d::kMaxPlanes);
  const int planes = CeilDiv(arrays.channels, p.plane_groups);
  const int lanes =
      std::min<int64_t>(planes == 1 ? 32 : 16, RoundUp(CeilDiv(g.x.outputs, kWide<T>), 8));
  p.row_pitch = RoundUp(lanes * kWide<T> + g.x.taps - 1, kWide<T>);
  const auto pitch_for = [&](int strips) {
    return PlanePitch<T>((strips * kRows + p.mask_rows - 1) * p.row_pitch, planes);
  };
  int strips = std::min<int64_t>(planes < 4 ? 4 : 2, CeilDiv(g.y.window.size(), kRows));
  while (planes * pitch_for(strips) * sizeof(T) > register_2d::kMaxSharedBytes) --strips;
  p.plane_pitch = pitch_for(strips);
  p.tiles_x = CeilDiv(g.x.outputs, lanes * kWide<T>);
  p.tiles_y = CeilDiv(g.y.window.size(), strips * kRows);

  const Grid grid{.blocks = g.groups.size() * g.middle * p.tiles_y * p.tiles_x * p.plane_groups,
                  .threads = dim3(lanes, strips, planes),
                  .shared_bytes = planes * p.plane_pitch * int{sizeof(T)}};
  return Launch(cuda, grid, register_2d::KernelFor<T>(g.y.taps, g.x.taps), p);
}

}  // namespace gpulane
