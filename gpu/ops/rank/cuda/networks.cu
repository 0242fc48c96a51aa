// Any rank in a small window of any shape: each thread sorts its windows, from a tile.
#include "gpu/ops/rank/cuda/kernels.cuh"
#include "gpu/ops/rank/small_window.h"
#include "gpu/ops/window/block_tile.cuh"

namespace gpulane {
namespace {

constexpr int kOwnWindows = 16;

template <typename Bits>
using NetworkTile = BlockTile<typename KeyArrays<Bits>::Key>;

template <typename Bits, size_t kSize>
__global__ void __launch_bounds__(NetworkTile<Bits>::kThreads)
    NetworkKernel(const __grid_constant__ Tiling tiling, SmallWindow window,
                  KeyArrays<Bits> arrays) {
  using Key = KeyArrays<Bits>::Key;
  const NetworkTile<Bits> tile(tiling, blockIdx.x);
  tile.Load(arrays.input, arrays.outside, [&](Bits bits) { return arrays.Encode(bits); });
  tile.template ForOwnOutputs<kOwnWindows, 1>([&](int, int place, int64_t offset) {
    const auto load = [keys = tile.elements() + place](int distance) { return keys[distance]; };
    arrays.Store(offset, window.Select<kSize, Key>(load));
  });
}

std::optional<Tiling> NetworkTiling(const CudaContext& cuda, const Ranking& ranking) {
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    return NetworkTile<Bits>::Fit(cuda, ranking.window(), kOwnWindows);
  });
}

}  // namespace

std::optional<Method> OfferNetwork(const CudaContext& cuda, const Ranking& ranking) {
  if (ranking.count > SmallWindow::kMaxCount) return std::nullopt;
  const std::optional<Tiling> tiling = NetworkTiling(cuda, ranking);
  if (!tiling) return std::nullopt;
  return Method{.algorithm = "network",
                .cost = SmallWindow::CostOf(ranking, *tiling),
                .granule = tiling->granule(),
                .race_safe = true};
}

absl::Status SortWindows(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args) {
  const std::optional<Tiling> whole = NetworkTiling(cuda, ranking);
  if (!whole) return absl::InternalError("a window does not fit its tile");
  const Tiling tiling = whole->For(whole->window().Restricted(args.part));
  const SmallWindow window = SmallWindow::Of(ranking, tiling);
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    const auto kernel =
        window.DispatchSize([&]<size_t kSize>() { return NetworkKernel<Bits, kSize>; });
    return Launch(cuda, NetworkTile<Bits>::GridOf(tiling), kernel, tiling, window,
                  KeyArrays<Bits>(ranking, args.operands[0].data, args.results[0].data));
  });
}

}  // namespace gpulane
