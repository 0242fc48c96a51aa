// A block computes one rectangle of one image, for up to kMaxPlanes interleaved channels. A thread
// computes kRows x 4 outputs. It reads each input row from shared memory once, and adds it to all
// of its output rows that the mask lays over it.
#include <algorithm>
#include <array>
#include <utility>

#include "gpu/ops/convolve/kernels.cuh"
#include "gpu/ops/convolve/tile.cuh"

namespace gpulane {
namespace {

constexpr int kRows = 8;
constexpr int kMaxPlanes = 4;
constexpr int kMaxThreads = 192;

struct Parameters {
  Geometry g;
  RegisterArrays arrays;
  // The grid is [images, middle, tiles_y, tiles_x, plane_groups], and a block is
  // [planes, strips, lanes]: z, y and x of threadIdx.
  int tiles_y;
  int tiles_x;
  int plane_groups;
  int row_pitch;
  int plane_pitch;
  int mask_rows;
  // Whether every thread's 4 outputs of a row are one aligned access.
  bool direct_store;
  alignas(16) float weights[kMaxRegisterTaps2d][16];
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

__device__ Place FindPlace(const Parameters& p) {
  const Geometry& g = p.g;
  unsigned index = blockIdx.x;
  const auto next = [&](unsigned size) -> int64_t {
    if (size == 1) return 0;
    const unsigned coordinate = index % size;
    index /= size;
    return coordinate;
  };
  Place place;
  place.channel = next(p.plane_groups) * blockDim.z;
  place.x = next(p.tiles_x) * blockDim.x * 4;
  place.y = g.y.window.begin + next(p.tiles_y) * blockDim.y * kRows;
  place.mid = next(g.middle);
  place.image = g.groups.begin + index;
  place.rows = min(int64_t{blockDim.y * kRows}, g.y.window.end - place.y);
  place.columns = min(int64_t{blockDim.x * 4}, g.x.outputs - place.x);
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

__device__ void LoadTile(const Parameters& p, const Place& place, int mask_columns, float* tile) {
  const Geometry& g = p.g;
  const float* image = p.arrays.input + g.InputRow(place.image, 0, place.mid) + place.channel;
  const int rows = place.rows + p.mask_rows - 1;
  ForOwnColumns(place, place.columns + mask_columns - 1, [&](int column, int plane) {
    float* to = tile + plane * p.plane_pitch + column;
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

template <int kWidth>
__device__ void ApplyRow(const Parameters& p, int row, int first_mask_row, int mask_rows,
                         const float* samples, float (&sums)[kRows][4]) {
  float window[RoundUp(kWidth + 3, 4)];
#pragma unroll
  for (int i = 0; i < kWidth + 3; i += 4) Load4(&window[i], samples + i);
#pragma unroll
  for (int y = 0; y < kRows; ++y) {
    if (row - y < 0 || row - y >= mask_rows) continue;
#pragma unroll
    for (int t = 0; t < kWidth; ++t) {
      const float weight = p.weights[first_mask_row + row - y][t];
#pragma unroll
      for (int x = 0; x < 4; ++x) sums[y][x] = fmaf(weight, window[t + x], sums[y][x]);
    }
  }
}

// Applies `count` rows of the mask from `first`. kUnrolled says that `count` is a constant.
template <int kWidth, bool kUnrolled>
__device__ void ApplyRows(const Parameters& p, int first, int count, const float* samples,
                          float (&sums)[kRows][4]) {
  constexpr int kUnroll = kUnrolled ? kRows + kMaxRegisterTaps2d : 1;
#pragma unroll kUnroll
  for (int row = 0; row < kRows + count - 1; ++row) {
    ApplyRow<kWidth>(p, row, first, count, samples + (first + row) * p.row_pitch, sums);
  }
}

template <int kWidth, int kHeight>
__device__ void ApplyMask(const Parameters& p, const float* samples, float (&sums)[kRows][4]) {
  constexpr int kChainRows = kMaxFloatChain / kWidth;
  const int rows = kHeight > 0 ? kHeight : p.mask_rows;
  ApplyRows<kWidth, (kHeight > 0)>(p, 0, min(rows, kChainRows), samples, sums);
  if (kChainRows < kMaxRegisterTaps2d && rows > kChainRows) {
    float late[kRows][4] = {};
    ApplyRows<kWidth, false>(p, kChainRows, rows - kChainRows, samples, late);
#pragma unroll
    for (int i = 0; i < kRows * 4; ++i) sums[i / 4][i % 4] += late[i / 4][i % 4];
  }
}

__device__ void StoreTile(const Parameters& p, const Place& place, const float (&sums)[kRows][4],
                          float* tile, float* own) {
  const Geometry& g = p.g;
  const int64_t row_stride = g.OutputRow(0, 1, 0);
  float* output = p.arrays.output + g.OutputRow(place.image, place.y, place.mid) +
                  place.x * g.inner + place.channel;
  if (p.direct_store) {
    const int column = threadIdx.x * 4;
    if (column >= place.columns) return;
    const int first = threadIdx.y * kRows;
    output += first * row_stride + column;
#pragma unroll
    for (int y = 0; y < kRows; ++y, output += row_stride) {
      if (first + y < place.rows) Store4(output, sums[y]);
    }
    return;
  }
  // Otherwise through the tile, so that a warp writes neighbouring addresses.
  __syncthreads();
#pragma unroll
  for (int y = 0; y < kRows; ++y) Store4(own + y * p.row_pitch, sums[y]);
  __syncthreads();
  ForOwnColumns(place, place.columns, [&](int column, int plane) {
    StoreRun(tile + plane * p.plane_pitch + column, p.row_pitch, output + column * g.inner + plane,
             row_stride, place.rows);
  });
}

// A kHeight of 0 stands for any height.
template <int kWidth, int kHeight>
__global__ void __launch_bounds__(kMaxThreads) Register2d(const __grid_constant__ Parameters p) {
  extern __shared__ __align__(16) float tile[];
  const Place place = FindPlace(p);
  LoadTile(p, place, kWidth, tile);

  float* own =
      tile + threadIdx.z * p.plane_pitch + threadIdx.y * kRows * p.row_pitch + threadIdx.x * 4;
  float sums[kRows][4] = {};
  ApplyMask<kWidth, kHeight>(p, own, sums);
  StoreTile(p, place, sums, tile, own);
}

using Kernel = void (*)(Parameters);

Kernel KernelFor(int64_t height, int64_t width) {
  // The commonest masks are unrolled whole.
  if (height == 3 && width == 3) return Register2d<3, 3>;
  if (height == 5 && width == 5) return Register2d<5, 5>;
  if (height == 7 && width == 7) return Register2d<7, 7>;
  return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array<Kernel, kMaxRegisterTaps2d>{Register2d<kIndex + 1, 0>...}[width - 1];
  }(std::make_integer_sequence<int, kMaxRegisterTaps2d>());
}

}  // namespace

absl::Status ConvolveRegister2d(const CudaContext& cuda, const Geometry& g,
                                const RegisterArrays& arrays) {
  Parameters p{.g = g,
               .arrays = arrays,
               .mask_rows = static_cast<int>(g.y.taps),
               .direct_store = g.inner == 1 && g.x.outputs % 4 == 0};
  for (int y = 0; y < g.y.taps; ++y) {
    for (int x = 0; x < g.x.taps; ++x) {
      p.weights[y][x] = arrays.mask[y * g.y.mask_stride + x * g.x.mask_stride];
    }
  }

  // With more planes a tile is smaller, to stay within 48 KiB of shared memory.
  p.plane_groups = CeilDiv(arrays.channels, kMaxPlanes);
  const int planes = CeilDiv(arrays.channels, p.plane_groups);
  const int lanes = std::min<int64_t>(planes == 1 ? 32 : 16, RoundUp(CeilDiv(g.x.outputs, 4), 8));
  const int strips = std::min<int64_t>(planes < 4 ? 4 : 2, CeilDiv(g.y.window.size(), kRows));
  p.tiles_x = CeilDiv(g.x.outputs, lanes * 4);
  p.tiles_y = CeilDiv(g.y.window.size(), strips * kRows);
  p.row_pitch = RoundUp(lanes * 4 + g.x.taps - 1, 4);
  p.plane_pitch = PlanePitch((strips * kRows + p.mask_rows - 1) * p.row_pitch, planes);

  const Grid grid{.blocks = g.groups.size() * g.middle * p.tiles_y * p.tiles_x * p.plane_groups,
                  .threads = dim3(lanes, strips, planes),
                  .shared_bytes = planes * p.plane_pitch * 4};
  return Launch(cuda, grid, KernelFor(g.y.taps, g.x.taps), p);
}

}  // namespace gpulane
