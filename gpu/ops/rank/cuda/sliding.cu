// Large windows, in rounds: gather some tiles' keys, sort each tile, and slide a thread along each
// strip.
#include <algorithm>

#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/rank/cuda/kernels.cuh"
#include "gpu/ops/rank/sliding.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/stages.h"

namespace gpulane {
namespace {

constexpr int64_t kKeysInRound = 1 << 23;

constexpr int kSlidingThreads = 64;
// Where windows' bits are in global memory, they take so many words at most.
constexpr int64_t kMaxGlobalWords = 64 << 20;
// Fewer blocks than this take as long as so many.
constexpr double kBusyBlocks = 1024;

// Short strips give more threads, but each begins by inserting a whole window. So sliding gets
// about as much work as that, and more only where a thread would still be done soon.
int64_t StripLength(int64_t count, int64_t runs) {
  constexpr int64_t kFewMoves = 1 << 16;
  return std::clamp<int64_t>(count / runs / 2, std::clamp<int64_t>(kFewMoves / runs, 1, 32), 2048);
}

// Some tiles from `first` on, one after another.
template <typename Bits>
struct Round {
  // Slides along one strip of the tile that is so many after the first.
  template <typename Ordinal>
  __device__ __forceinline__ void Slide(int64_t tile, int strip, const Ordinal* ordinals,
                                        uint32_t* bits, int bits_stride) const {
    // Each key is stored a step late, so that no step waits for it to be loaded.
    int64_t pending = kOutside;
    Bits key = 0;
    strips.Slide(first + tile, strip, ordinals, runs, bits, bits_stride,
                 [&](int64_t offset, int ordinal) {
                   if (pending != kOutside) arrays.Store(pending, key);
                   pending = offset;
                   key = sorted[tile * tile_size.value() + ordinal];
                 });
    if (pending != kOutside) arrays.Store(pending, key);
  }

  Strips strips;
  KeyArrays<Bits> arrays;
  const WindowRun* runs;
  int64_t first;
  int64_t tiles;
  Divisor tile_size;
  // Each tile's keys in order, and where in it they came from.
  const Bits* sorted;
  const int64_t* places;
};

template <typename Bits>
__global__ void GatherKernel(const __grid_constant__ Round<Bits> round, Bits* keys) {
  const Tiling& tiling = round.strips.tiling;
  int64_t tile = ThreadIndex();
  int64_t row = round.tile_size.Split(tile);
  if (tile >= round.tiles) return;
  tile += round.first;
  const WindowAxis& last = tiling.window().last();
  const int64_t column = tiling.FirstColumn(tile) + last.origin + tiling.width().Split(row);
  const int64_t offset =
      Combine(tiling.InputRow(tile, row), last.Locate(column, tiling.window().boundary));
  keys[ThreadIndex()] = static_cast<Bits>(round.arrays.Load(offset));
}

struct Invert {
  __device__ void operator()(int64_t index) const {
    int64_t tile = index;
    const int64_t ordinal = tile_size.Split(tile);
    ordinals[index - ordinal + places[index]] = static_cast<uint32_t>(ordinal);
  }

  Divisor tile_size;
  const int64_t* places;
  uint32_t* ordinals;
};

// A block has whole tiles, with their ordinals and its windows' bits in shared memory.
template <typename Bits>
__global__ void __launch_bounds__(kSlidingThreads)
    SmallTilesKernel(const __grid_constant__ Round<Bits> round, int tiles_of_block) {
  const int size = round.strips.tiling.size();
  const int in_tile = round.strips.in_tile();
  const int64_t first = int64_t{blockIdx.x} * tiles_of_block;
  const auto tiles = static_cast<int>(min(round.tiles - first, int64_t{tiles_of_block}));
  uint32_t* const bits = SharedMemory<uint32_t>();
  auto* const ordinals = reinterpret_cast<uint16_t*>(bits + round.strips.words() * kSlidingThreads);
  for (int tile = 0; tile < tiles; ++tile) {
    const int64_t* const places = round.places + (first + tile) * size;
#pragma unroll 8
    for (int ordinal = threadIdx.x; ordinal < size; ordinal += kSlidingThreads)
      ordinals[tile * size + static_cast<int>(places[ordinal])] = ordinal;
  }
  __syncthreads();
  for (int strip = threadIdx.x; strip < tiles * in_tile; strip += kSlidingThreads) {
    const int tile = strip / in_tile;
    round.Slide(first + tile, strip % in_tile, ordinals + tile * size, bits + threadIdx.x,
                kSlidingThreads);
  }
}

template <typename Bits>
__global__ void __launch_bounds__(kSlidingThreads)
    LargeTilesKernel(const __grid_constant__ Round<Bits> round, int64_t first_strip,
                     const uint32_t* ordinals, uint32_t* bits) {
  const int64_t strip = first_strip + ThreadIndex();
  const int64_t tile = strip / round.strips.in_tile();
  if (tile >= round.tiles) return;
  round.Slide(tile, static_cast<int>(strip - tile * round.strips.in_tile()),
              ordinals + tile * round.tile_size.value(), bits + ThreadIndex(),
              gridDim.x * kSlidingThreads);
}

// Those that can run at once if their bits are in global memory.
int64_t MostBlocks(const Strips& strips) {
  return std::max<int64_t>(kMaxGlobalWords / strips.words() / kSlidingThreads, 1);
}

// The unsigned type of that size.
DType KeyType(int size) {
  return std::ranges::find_if(kAllTypes,
                              [&](const TypeInfo& type) {
                                return type.kind == TypeKind::kUnsigned && type.size == size;
                              })
      ->dtype;
}

template <typename Bits>
absl::Status SlideLargeTiles(Stages<CudaContext>& stages, const Round<Bits>& round) {
  const CudaContext& cuda = stages.context();
  const int64_t count = round.tiles * round.tile_size.value();
  uint32_t* const ordinals = stages.NewTable<uint32_t>(count);
  RETURN_IF_ERROR(stages.Each(count, Invert{round.tile_size, round.places, ordinals}));
  const int64_t strips = round.tiles * round.strips.in_tile();
  Grid grid = GridFor(strips, kSlidingThreads);
  grid.blocks = std::min(grid.blocks, MostBlocks(round.strips));
  uint32_t* const bits =
      stages.NewTable<uint32_t>(grid.blocks * kSlidingThreads * round.strips.words());
  for (int64_t first = 0; stages.running() && first < strips;
       first += grid.blocks * kSlidingThreads) {
    // With so large a window, a launch takes long enough to look for a cancellation after it.
    RETURN_IF_ERROR(Await(cuda));
    RETURN_IF_ERROR(stages.Queue(
        [&] { return Launch(cuda, grid, LargeTilesKernel<Bits>, round, first, ordinals, bits); }));
  }
  return absl::OkStatus();
}

template <typename Bits>
absl::Status RunRound(Stages<CudaContext>& stages, Round<Bits> round) {
  const CudaContext& cuda = stages.context();
  const Shape shape = {round.tiles, round.tile_size.value()};
  const View keys = stages.NewArray({KeyType(sizeof(Bits)), shape});
  const View sorted = stages.NewArray(keys.spec);
  const View places = stages.NewArray({DType::kInt64, shape});
  round.sorted = sorted.as<Bits>();
  round.places = places.as<int64_t>();
  RETURN_IF_ERROR(stages.Queue([&] {
    return Launch(cuda, GridFor(keys.spec.count()), GatherKernel<Bits>, round, keys.as<Bits>());
  }));
  RETURN_IF_ERROR(stages.Do(Sort{.indices = true}, {keys}, {sorted, places}));

  const int64_t of_bits = round.strips.words() * int64_t{kSlidingThreads * sizeof(uint32_t)};
  const int64_t of_tile = round.tile_size.value() * int64_t{sizeof(uint16_t)};
  if (of_bits + of_tile > kDefaultSharedBytes) return SlideLargeTiles(stages, round);
  const int64_t tiles = std::clamp<int64_t>(kSlidingThreads / round.strips.in_tile(), 1,
                                            (kDefaultSharedBytes - of_bits) / of_tile);
  const Grid grid{CeilDiv(round.tiles, tiles), kSlidingThreads,
                  static_cast<int>(of_bits + tiles * of_tile)};
  return stages.Queue(
      [&] { return Launch(cuda, grid, SmallTilesKernel<Bits>, round, static_cast<int>(tiles)); });
}

absl::Status RunRounds(Stages<CudaContext>& stages, const Ranking& ranking,
                       const KernelArgs& args) {
  ASSIGN_OR_RETURN(Strips strips, Strips::Of(ranking, StripLength));
  strips.tiling = strips.tiling.For(strips.tiling.window().Restricted(args.part));
  const std::vector<WindowRun> runs = ranking.Runs(strips.tiling, strips.axis);
  WindowRun* const table = stages.NewTable<WindowRun>(std::ssize(runs));
  RETURN_IF_ERROR(stages.Queue([&] { return CopyIn(stages.context(), table, std::span(runs)); }));

  const int64_t most = std::max<int64_t>(kKeysInRound / strips.tiling.size(), 1);
  const auto run = [&](int64_t first, int64_t tiles) {
    return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
      const Round<Bits> round{strips, {ranking, args.operands[0].data, args.results[0].data},
                              table,  first,
                              tiles,  Divisor(strips.tiling.size())};
      return stages.Briefly([&] { return RunRound(stages, round); });
    });
  };
  const int64_t tiles = strips.tiling.count();
  if (!stages.running()) {
    // A single tile is sorted in another way than several.
    RETURN_IF_ERROR(run(0, 1));
    return run(0, std::clamp<int64_t>(tiles, 1, most));
  }
  for (int64_t first = 0; first < tiles; first += most) {
    RETURN_IF_ERROR(run(first, std::min(most, tiles - first)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Method> OfferSliding(const CudaContext& cuda, const RankFilter& op,
                                    Operands operands) {
  ASSIGN_OR_RETURN(const Ranking ranking, Ranking::Of(op, operands[0].spec));
  ASSIGN_OR_RETURN(const Strips strips, Strips::Of(ranking, StripLength));
  const auto run = [&](auto& stages, const KernelArgs& args) {
    return RunRounds(stages, ranking, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CudaContext>::Measure(cuda, op, operands, run));
  const double idle = std::max(kBusyBlocks / static_cast<double>(MostBlocks(strips)), 1.0);
  return Method{.algorithm = "sliding",
                .cost = Cost::Arithmetic(idle * strips.MultiplyAdds(ranking)),
                .scratch_bytes = bytes,
                .granule = strips.tiling.granule()};
}

absl::Status SlideWindows(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args) {
  Stages stages(cuda, args);
  return RunRounds(stages, ranking, args);
}

}  // namespace gpulane
