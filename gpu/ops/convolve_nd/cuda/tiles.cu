#include <cub/util_ptx.cuh>

#include "gpu/ops/convolve_nd/cuda/kernels.cuh"
#include "gpu/ops/window/block_tile.cuh"

namespace gpulane {
namespace {

constexpr int kOwnSums = 8;

template <typename T>
__global__ void __launch_bounds__(BlockTile<T>::kThreads)
    StencilKernel(const __grid_constant__ Tiling tiling, int taps, StencilArrays<T> arrays) {
  const BlockTile<T> tile(tiling, blockIdx.x);
  tile.Load(arrays.input, arrays.outside);
  int places[kOwnSums];
  tile.FindPlaces(places);

  const WindowAxis& last = tiling.window().last();
  LongSum<T> totals[kOwnSums] = {};
  T sums[kOwnSums] = {};
  const auto end_chain = [&] {
#pragma unroll
    for (int k = 0; k < kOwnSums; ++k)
      totals[k] = totals[k] + static_cast<LongSum<T>>(std::exchange(sums[k], T{}));
  };
  // Finding a tap takes longer than applying it, so each lane finds one for its warp.
  for (int done = 0; done < taps; done += kWarp) {
    const int own = done + threadIdx.x % kWarp;
    const int row = min(own, taps - 1) / static_cast<int>(last.taps);
    const int column = min(own, taps - 1) - row * static_cast<int>(last.taps);
    const auto [row_place, row_weights] = tiling.TapRowAt(row);
    const int own_place = row_place + column * static_cast<int>(last.spacing);
    const T own_weight = arrays.mask[row_weights + column * last.mask_stride];
    if (done > 0 && done % kChainLength<RealOf<T>> == 0) end_chain();
    for (unsigned left = __ballot_sync(~0U, own < taps && !arrays.Skips(own_weight)); left != 0;
         left &= left - 1) {
      const int lane = __ffs(left) - 1;
      const T* const samples = tile.elements() + cub::ShuffleIndex<kWarp>(own_place, lane, ~0U);
      const T weight = cub::ShuffleIndex<kWarp>(own_weight, lane, ~0U);
#pragma unroll
      for (int k = 0; k < kOwnSums; ++k) sums[k] = sums[k] + weight * samples[places[k]];
    }
  }
  end_chain();
  tile.template ForOwnOutputs<kOwnSums>(
      [&](int k, int, int64_t offset) { arrays.output[offset] = static_cast<T>(totals[k]); });
}

absl::StatusOr<Tiling> StencilTiling(const CudaContext& cuda, const Stencil& stencil) {
  if (stencil.axes.channel_axis) return InvalidArgument("takes no channel_axis for this mask");
  const std::optional<Tiling> tiling = DispatchStencil(stencil.input.dtype, [&]<typename T>() {
    return BlockTile<T>::Fit(cuda, stencil.window(Window::kMaxSpacing), kOwnSums);
  });
  if (tiling) return *tiling;
  return InvalidArgument("needs a mask that fits shared memory, and this one is ",
                         stencil.mask.ToString());
}

}  // namespace

absl::StatusOr<Method> OfferStencilTiles(const CudaContext& cuda, const Stencil& stencil) {
  ASSIGN_OR_RETURN(const Tiling tiling, StencilTiling(cuda, stencil));
  // A thread computes its sums whether or not the tile has outputs for them.
  const double idle = static_cast<double>(kOwnSums * BlockTile<float>::kThreads) / tiling.outputs();
  return Method{.algorithm = "tiled",
                .cost = Cost::Arithmetic(idle * stencil.Products()),
                .granule = tiling.granule()};
}

absl::Status RunStencilTiles(const CudaContext& cuda, const Stencil& stencil,
                             const KernelArgs& args) {
  ASSIGN_OR_RETURN(const Tiling whole, StencilTiling(cuda, stencil));
  const Window window = whole.window().Restricted(args.part);
  const Tiling tiling = whole.For(window);
  return DispatchStencil(stencil.input.dtype, [&]<typename T>() {
    return Launch(cuda, BlockTile<T>::GridOf(tiling), StencilKernel<T>, tiling,
                  static_cast<int>(window.taps()), StencilArrays<T>(stencil, args));
  });
}

}  // namespace gpulane
