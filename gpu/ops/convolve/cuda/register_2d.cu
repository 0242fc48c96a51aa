// A block computes one rectangle of one image, for up to kMaxPlanes interleaved channels. A thread
// computes kOutputs neighbours in one row, a row of the mask at a time. So each sample that it
// reads from shared memory feeds a mask's width of multiply-adds, and the only loop is over the
// mask's rows.
#include <algorithm>
#include <array>
#include <utility>

#include "gpu/ops/convolve/cuda/kernels.cuh"
#include "gpu/ops/convolve/cuda/tile.cuh"

namespace gpulane {
namespace register_2d {

template <typename T>
inline constexpr int kOutputs = 8 * kWide<T>;
inline constexpr int kMaxPlanes = 4;
inline constexpr int kMaxThreads = 192;

// A tile's rows begin with this many unused elements. In mode same, they then begin at a multiple
// of 16 bytes of the input's row.
template <typename T>
__host__ __device__ constexpr int Lead(int mask_columns) {
  return -(mask_columns / 2) & (kWide<T> - 1);
}

template <typename T>
struct Parameters {
  Geometry g;
  RegisterArrays<T> arrays;
  // The grid is [images, middle, tiles_y, tiles_x, plane_groups], and a block is
  // [planes, strips, rows]: z, y and x of threadIdx.
  int tiles_y;
  int tiles_x;
  int plane_groups;
  int row_pitch;
  int plane_pitch;
  int mask_rows;
  // Whether the tile's rows are aligned for accesses of four elements, or two of float64.
  bool wide_input;
  bool wide_output;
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
  place.x = next(p.tiles_x) * blockDim.y * kOutputs<T>;
  place.y = g.y.window.begin + next(p.tiles_y) * blockDim.x;
  place.mid = next(g.middle);
  place.image = g.groups.begin + index;
  place.rows = min(int64_t{blockDim.x}, g.y.window.end - place.y);
  place.columns = min(int64_t{blockDim.y * kOutputs<T>}, g.x.outputs - place.x);
  place.planes = min(int64_t{blockDim.z}, p.arrays.channels - place.channel);
  return place;
}

// Calls visit(column, plane) for this thread's share of a tile's columns. Neighbouring threads get
// neighbouring addresses in global memory.
template <typename Visitor>
__device__ void ForOwnColumns(const Place& place, int columns, Visitor visit) {
#pragma unroll 1
  for (unsigned i = ThreadInBlock(), end = columns * place.planes; i < end; i += BlockThreads()) {
    const unsigned column = place.planes == 1 ? i : i / place.planes;
    visit(column, i - column * place.planes);
  }
}

template <typename T>
__device__ void LoadTile(const Parameters<T>& p, const Place& place, int mask_columns, T* tile) {
  const Geometry& g = p.g;
  const int64_t image = g.InputRow(place.image, 0, place.mid) + place.channel;
  const int64_t row_stride = g.InputRow(0, 1, 0);
  const int64_t top = place.y + g.y.origin;
  const int64_t left = place.x + g.x.origin;
  const int rows = place.rows + p.mask_rows - 1;
  const int columns = place.columns + mask_columns - 1;
  const int lead = Lead<T>(mask_columns);

  if (p.wide_input && top >= 0 && top + rows <= g.y.length && left >= 0 &&
      left + columns <= g.x.length) {
    p.arrays.input.Visit([&]<typename Input>(const Input* input) {
      const Input* corner = input + image + top * row_stride + left * g.inner;
      if constexpr (std::is_same_v<Input, T>) {
        FetchWide(tile, p.row_pitch, corner - lead, row_stride, rows, lead + columns);
      } else {
        FetchBytes(tile + lead, p.row_pitch, p.plane_pitch, corner, row_stride, rows, columns,
                   place.planes);
      }
    });
    return;
  }
  ForOwnColumns(place, columns, [&](int column, int plane) {
    T* to = tile + plane * p.plane_pitch + lead + column;
    const int64_t x = Locate(left + column, g.x.length, g.boundary);
    if (x == kOutside) {
#pragma unroll 1
      for (int row = 0; row < rows; ++row) to[row * p.row_pitch] = 0;
      return;
    }
    p.arrays.input.Visit([&](const auto* input) {
      FetchRun(to, p.row_pitch, input + image + x * g.inner + plane, row_stride, g.y.length,
               g.boundary, top, 1, rows);
    });
  });
}

// Applies rows [first, end) of the mask.
template <int kWidth, typename T>
__device__ void ApplyRows(const Parameters<T>& p, int first, int end, const T* samples,
                          T (&sums)[kOutputs<T>]) {
  constexpr int kLead = Lead<T>(kWidth);
  samples += first * p.row_pitch;
#pragma unroll 1
  for (int row = first; row < end; ++row, samples += p.row_pitch) {
    T packet[kWide<T>];
#pragma unroll
    for (int at = 0; at < kLead + kOutputs<T> + kWidth - 1; ++at) {
      if (at % kWide<T> == 0) LoadWide(packet, samples + at);
#pragma unroll
      for (int t = 0; t < kWidth; ++t) {
        const int x = at - kLead - t;
        if (x >= 0 && x < kOutputs<T>)
          sums[x] = fma(p.weights[row][t], packet[at % kWide<T>], sums[x]);
      }
    }
  }
}

template <int kWidth, typename T>
__device__ void ApplyMask(const Parameters<T>& p, const T* samples, T (&sums)[kOutputs<T>]) {
  constexpr int kChainRows = kMaxChain<T> / kWidth;
  ApplyRows<kWidth>(p, 0, min(p.mask_rows, kChainRows), samples, sums);
  if (kChainRows < kMaxRegisterTaps2d && p.mask_rows > kChainRows) {
    T late[kOutputs<T>] = {};
    ApplyRows<kWidth>(p, kChainRows, p.mask_rows, samples, late);
#pragma unroll
    for (int i = 0; i < kOutputs<T>; ++i) sums[i] += late[i];
  }
}

template <typename T>
__device__ void StoreTile(const Parameters<T>& p, const Place& place, const T* tile) {
  const Geometry& g = p.g;
  const int64_t row_stride = g.OutputRow(0, 1, 0);
  T* output = p.arrays.output + g.OutputRow(place.image, place.y, place.mid) + place.x * g.inner +
              place.channel;
  if (p.wide_output)
    return StoreRectangle(output, row_stride, tile, p.row_pitch, place.rows, place.columns);
  ForOwnColumns(place, place.columns, [&](int column, int plane) {
    StoreRun(tile + plane * p.plane_pitch + column, p.row_pitch, output + column * g.inner + plane,
             row_stride, place.rows);
  });
}

// Enough for the sums. Left to itself, the compiler takes twice as many for the loads, and half as
// many blocks are resident.
template <typename T, int kWidth>
inline constexpr int kRegisters = kWidth * kMaxRegisterTaps2d > kMaxChain<T> ? 96
                                  : sizeof(T) == 4                           ? 48
                                                                             : 64;

template <typename T, int kWidth>
__global__ void __maxnreg__((kRegisters<T, kWidth>))
    Register2d(const __grid_constant__ Parameters<T> p) {
  T* tile = SharedMemory<T>();
  const Place place = FindPlace(p);
  LoadTile(p, place, kWidth, tile);
  AwaitTile();

  T* own =
      tile + threadIdx.z * p.plane_pitch + threadIdx.x * p.row_pitch + threadIdx.y * kOutputs<T>;
  T sums[kOutputs<T>] = {};
  ApplyMask<kWidth>(p, own, sums);

  // The sums go out through the tile, so that a warp writes neighbouring addresses.
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kOutputs<T>; i += kWide<T>) StoreWide(own + i, &sums[i]);
  __syncthreads();
  StoreTile(p, place, tile);
}

template <typename T>
auto KernelFor(int64_t width) {
  return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{Register2d<T, kIndex + 1>...}[width - 1];
  }(std::make_integer_sequence<int, kMaxRegisterTaps2d>());
}

template <typename T>
absl::Status Run(const CudaContext& cuda, const Geometry& g, const RegisterArrays<T>& arrays) {
  const int lead = Lead<T>(g.x.taps);
  Parameters<T> p{
      .g = g,
      .arrays = arrays,
      .mask_rows = static_cast<int>(g.y.taps),
      .wide_input = g.x.length * g.inner % kWide<T> == 0 &&
                    (arrays.input.bytes ? arrays.channels == g.inner && g.inner <= kMaxPlanes
                                        : g.inner == 1 && (g.x.origin - lead) % kWide<T> == 0),
      .wide_output = g.inner == 1 && g.x.outputs % kWide<T> == 0};
  for (int y = 0; y < g.y.taps; ++y) {
    for (int x = 0; x < g.x.taps; ++x) {
      p.weights[y][x] = arrays.mask[y * g.y.mask_stride + x * g.x.mask_stride];
    }
  }

  p.plane_groups = CeilDiv(arrays.channels, kMaxPlanes);
  const int planes = CeilDiv(arrays.channels, p.plane_groups);
  // A small mask waits for memory, which likes long rows better than it minds their halo.
  const int most_rows = planes == 1 && g.y.taps <= 5 ? 16 : 32;
  const int rows = std::min<int64_t>(most_rows, RoundUp(g.y.window.size(), 8));
  int strips = std::min<int64_t>((planes == 1 ? 128 : kMaxThreads) / rows / planes,
                                 CeilDiv(g.x.outputs, kOutputs<T>));
  // One strip takes at most 50 KiB, which every supported GPU has.
  for (;; --strips) {
    // An odd number of 16-byte reads keeps neighbouring threads in separate banks.
    p.row_pitch = (CeilDiv(lead + strips * kOutputs<T> + g.x.taps - 1, kWide<T>) | 1) * kWide<T>;
    p.plane_pitch = PlanePitch<T>((rows + p.mask_rows - 1) * p.row_pitch, planes);
    if (strips == 1 || planes * p.plane_pitch * sizeof(T) <= kDefaultSharedBytes) break;
  }
  p.tiles_x = CeilDiv(g.x.outputs, strips * kOutputs<T>);
  p.tiles_y = CeilDiv(g.y.window.size(), rows);

  const Grid grid{.blocks = g.groups.size() * g.middle * p.tiles_y * p.tiles_x * p.plane_groups,
                  .threads = dim3(rows, strips, planes),
                  .shared_bytes = planes * p.plane_pitch * int{sizeof(T)}};
  return Launch(cuda, grid, KernelFor<T>(g.x.taps), p);
}

}  // namespace register_2d

template <typename T>
absl::Status ConvolveRegister2d(const CudaContext& cuda, const Geometry& g,
                                const RegisterArrays<T>& arrays) {
  return register_2d::Run(cuda, g, arrays);
}

template absl::Status ConvolveRegister2d(const CudaContext&, const Geometry&,
                                         const RegisterArrays<float>&);
template absl::Status ConvolveRegister2d(const CudaContext&, const Geometry&,
                                         const RegisterArrays<double>&);

}  // namespace gpulane
