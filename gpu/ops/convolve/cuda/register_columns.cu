// For signals that lie side by side, as the columns of an image do. A block computes one run of
// outputs of each of kColumns neighbours. Its tile is laid out as global memory is, so nothing is
// transposed on the way in, and the sums go straight out.
#include "gpu/ops/convolve/cuda/sliding_window.cuh"

namespace gpulane {
namespace register_columns {

using sliding::kOutputs;

// A row of the tile is one cache line, and one bank for each thread.
template <typename T>
constexpr int kColumns = 8 * kWide<T>;
constexpr int kMaxThreads = 256;

template <typename T>
struct Parameters {
  Geometry g;
  RegisterArrays<T> arrays;
  // The grid is [signals, tiles, bands], and a block is [strips, kColumns]: y and x of threadIdx.
  int64_t tiles;
  int64_t bands;
  sliding::Mask<T> mask;
};

template <typename T, bool kTwoChains>
__global__ void __launch_bounds__(kMaxThreads)
    RegisterColumns(const __grid_constant__ Parameters<T> p) {
  T* tile = SharedMemory<T>();
  const Geometry& g = p.g;
  const int strips = blockDim.y;
  unsigned index = blockIdx.x;
  const int64_t left = NextCoordinate(index, p.bands) * kColumns<T>;
  const int64_t x = g.x.window.begin + NextCoordinate(index, p.tiles) * strips * kOutputs<T>;
  const int64_t signal = g.groups.begin + index;
  const int outputs = min(int64_t{strips} * kOutputs<T>, g.x.window.end - x);
  const int rows = outputs + p.mask.taps - 1;
  const int64_t top = x + g.x.origin;
  const int64_t corner = signal * g.x.length * g.inner + left;
  const bool moves = left + threadIdx.x < g.inner;

  // The tile's rows in [begin, end), an element at a time.
  const auto fetch_narrow = [&](int begin, int end) {
    if (!moves || begin >= end) return;
    const int own = begin + threadIdx.y;
    p.arrays.input.Visit([&](const auto* input) {
      FetchRun(tile + own * kColumns<T> + threadIdx.x, strips * kColumns<T>,
               input + corner + threadIdx.x, g.inner, g.x.length, g.boundary, top + own, strips,
               (end - own + strips - 1) / strips);
    });
  };
  // Those that lie inside the signal, if they can be read in packets.
  const bool wide = !p.arrays.input.bytes && g.inner % kWide<T> == 0;
  const int first_wide = wide ? min(max(-top, int64_t{0}), int64_t{rows}) : rows;
  const int end_wide = max(min(g.x.length - top, int64_t{rows}), int64_t{first_wide});
  if (first_wide < end_wide) {
    const T* input =
        static_cast<const T*>(p.arrays.input.data) + corner + (top + first_wide) * g.inner;
    FetchWide(tile + first_wide * kColumns<T>, kColumns<T>, input, g.inner, end_wide - first_wide,
              min(int64_t{kColumns<T>}, g.inner - left));
  }
  fetch_narrow(0, first_wide);
  fetch_narrow(end_wide, rows);
  AwaitTile();

  const int first = threadIdx.y * kOutputs<T>;
  if (!moves || first >= outputs) return;
  T sums[kOutputs<T>] = {};
  sliding::ApplyMask<kColumns<T>, kTwoChains>(p.mask, tile + first * kColumns<T> + threadIdx.x,
                                              sums);
  T* output = p.arrays.output + (signal * g.x.outputs + x + first) * g.inner + left + threadIdx.x;
#pragma unroll
  for (int i = 0; i < kOutputs<T>; ++i, output += g.inner) {
    if (first + i < outputs) *output = sums[i];
  }
}

template <typename T>
absl::Status Run(const CudaContext& cuda, const Geometry& g, const RegisterArrays<T>& arrays) {
  const int64_t strips_in_all = CeilDiv(g.x.window.size(), kOutputs<T>);
  const Parameters<T> p{.g = g,
                        .arrays = arrays,
                        .tiles = CeilDiv(strips_in_all, kMaxThreads / kColumns<T>),
                        .bands = CeilDiv(g.inner, kColumns<T>),
                        .mask = {g.x, arrays.mask}};
  const int strips = CeilDiv(strips_in_all, p.tiles);
  // At most 52 KiB, which every supported GPU has.
  const Grid grid{
      .blocks = g.groups.size() * p.tiles * p.bands,
      .threads = dim3(kColumns<T>, strips),
      .shared_bytes = p.mask.Reach(strips * kOutputs<T>) * kColumns<T> * int{sizeof(T)}};
  if constexpr (kMaxChain<T> < kMaxRegisterTaps1d) {
    if (p.mask.NeedsTwoChains()) return Launch(cuda, grid, RegisterColumns<T, true>, p);
  }
  return Launch(cuda, grid, RegisterColumns<T, false>, p);
}

}  // namespace register_columns

template <typename T>
absl::Status ConvolveRegisterColumns(const CudaContext& cuda, const Geometry& g,
                                     const RegisterArrays<T>& arrays) {
  return register_columns::Run(cuda, g, arrays);
}

template absl::Status ConvolveRegisterColumns(const CudaContext&, const Geometry&,
                                              const RegisterArrays<float>&);
template absl::Status ConvolveRegisterColumns(const CudaContext&, const Geometry&,
                                              const RegisterArrays<double>&);

}  // namespace gpulane
