#include "gpu/ops/convolve_nd/cuda/kernels.cuh"
#include "gpu/ops/window/block_tile.cuh"

namespace gpulane {
namespace {

constexpr int kOwnSums = 8;

template <typename T>
__global__ void __launch_bounds__(BlockTile<T>::kThreads)
    StencilKernel(const __grid_constant__ Tiling tiling, int tap_rows, StencilArrays<T> arrays) {
  const BlockTile<T> tile(tiling, blockIdx.x);
  tile.Load(arrays.input, arrays.outside, [](T sample) { return sample; });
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
  for (int row = 0, chain = 0; row < tap_rows; ++row) {
    const auto [place, first] = tiling.TapRowAt(row);
    const T* samples = tile.elements() + place;
    const T* weights = arrays.mask + first;
    for (auto left = static_cast<int>(last.taps); left > 0;
         --left, samples += last.spacing, weights += last.mask_stride) {
      const T weight = *weights;
      if (arrays.Skips(weight)) continue;
#pragma unroll
      for (int k = 0; k < kOwnSums; ++k) sums[k] = sums[k] + weight * samples[places[k]];
      if (++chain % kChainLength<RealOf<T>> == 0) end_chain();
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
                  static_cast<int>(window.taps() / window.last().taps),
                  StencilArrays<T>(stencil, args));
  });
}

}  // namespace gpulane
