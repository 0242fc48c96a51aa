// Minimum and maximum filters of footprints and small boxes, by doubling in a tile.
#include "gpu/ops/rank/cuda/kernels.cuh"
#include "gpu/ops/rank/extremes.h"
#include "gpu/ops/rank/networks.h"
#include "gpu/ops/window/block_tile.cuh"

namespace gpulane {
namespace {

constexpr int kOwnExtremes = 16;

// As a kernel's parameter: twice each step's distance, and one more if it doubles.
struct StepList {
  static constexpr size_t kMaxCount = 512;
  int count;
  int steps[kMaxCount];
};

template <typename Bits>
using DoublingTile = BlockTile<typename KeyArrays<Bits>::Key, 2>;

template <typename Bits>
__global__ void __launch_bounds__(DoublingTile<Bits>::kThreads)
    DoublingKernel(const __grid_constant__ Tiling tiling, const __grid_constant__ StepList list,
                   KeyArrays<Bits> arrays) {
  using Key = KeyArrays<Bits>::Key;
  const DoublingTile<Bits> tile(tiling, blockIdx.x);
  tile.Load(arrays.input, arrays.outside, [&](Bits bits) { return arrays.Encode(bits); });
  int places[kOwnExtremes];
  tile.FindPlaces(places);

  Key greatest[kOwnExtremes] = {};
  Key* keys = tile.elements();
  Key* spare = keys + tiling.size();
  // What lies past here would stand for elements beyond the tile.
  int valid = tiling.size();
  for (int s = 0; s < list.count; ++s) {
    const int distance = list.steps[s] / 2;
    if (list.steps[s] % 2 == 0) {
#pragma unroll
      for (int k = 0; k < kOwnExtremes; ++k)
        greatest[k] = networks::Greater(greatest[k], keys[places[k] + distance]);
      continue;
    }
    valid -= distance;
#pragma unroll 4
    for (int i = threadIdx.x; i < valid; i += DoublingTile<Bits>::kThreads)
      spare[i] = networks::Greater(keys[i], keys[i + distance]);
    __syncthreads();
    std::swap(keys, spare);
  }
  tile.template ForOwnOutputs<kOwnExtremes>(
      [&](int k, int, int64_t offset) { arrays.Store(offset, greatest[k]); });
}

}  // namespace

std::optional<Tiling> DoublingTiling(const CudaContext& cuda, const Ranking& ranking) {
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    return DoublingTile<Bits>::Fit(cuda, ranking.window(), kOwnExtremes);
  });
}

std::optional<Method> OfferDoubling(const CudaContext& cuda, const Ranking& ranking) {
  const std::optional<Tiling> tiling = DoublingTiling(cuda, ranking);
  if (!tiling) return std::nullopt;
  const std::vector<ExtremeStep> steps = ExtremeSteps(ranking, *tiling);
  if (steps.size() > StepList::kMaxCount) return std::nullopt;
  return Method{
      .algorithm = "extremes", .cost = CostOfSteps(steps, *tiling), .granule = tiling->granule()};
}

absl::Status DoubleInTiles(const CudaContext& cuda, const Ranking& ranking, const Window& window,
                           const void* from, void* to) {
  const std::optional<Tiling> whole = DoublingTiling(cuda, ranking);
  if (!whole) return absl::InternalError("a window does not fit its tile");
  const Tiling tiling = whole->For(window);
  StepList list = {};
  for (const auto [distance, doubles] : ExtremeSteps(ranking, tiling))
    list.steps[list.count++] = 2 * distance + int{doubles};
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    return Launch(cuda, DoublingTile<Bits>::GridOf(tiling), DoublingKernel<Bits>, tiling, list,
                  KeyArrays<Bits>(ranking, from, to));
  });
}

}  // namespace gpulane
